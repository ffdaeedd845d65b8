// The file that MODEL names, as read-only data of an ELF program.
  .section .rodata
  .global model_bytes, model_size
model_bytes:
  .incbin MODEL
model_end:
  .balign 8
model_size:
  .quad model_end - model_bytes
  .section .note.GNU-stack, "", %progbits
