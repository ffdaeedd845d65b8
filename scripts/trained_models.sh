# Sourced by the scripts that run a program on another processor or system.

# passes_models COMMAND...: runs trained models through `COMMAND run ...`, and checks their answers. They lie in a folder
# beside the checkout. Without that folder it runs a small model that it writes.
passes_models() {
  local shared=../shared wrapper status=0
  wrapper=$(mktemp)
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$wrapper"
  chmod +x "$wrapper"
  if [[ -f $shared/check_models.py ]]; then
    install_packages python3-numpy
    /usr/bin/python3 "$shared/check_models.py" "$wrapper" --backend cpu mnist resnet8_int8 silero_vad || status=$?
  else
    tests/command/tiny_run.py "$wrapper" || status=$?
  fi
  rm "$wrapper"
  return $status
}
