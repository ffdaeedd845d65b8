/* Runs a model from C99, on inputs that count up from 0, and prints the first elements of its outputs. Each open size
 * becomes SIZE. With `generate`, it continues token ids with a language model instead. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnrt/nnrt.h"

static void check(nnrt_status status) {
  if (status == NNRT_OK) return;
  fprintf(stderr, "from_c: %s (status %d)\n", nnrt_last_error(), (int)status);
  exit(1);
}

static void run(const char* path, int64_t open_size) {
  const char* const options[] = {"threads=2", NULL};
  nnrt_network* network;
  nnrt_port port;
  check(nnrt_network_load(path, options, &network));

  for (size_t i = 0; i < nnrt_network_input_count(network); ++i) {
    check(nnrt_network_input(network, i, &port));
    for (int axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] < 0) port.shape[axis] = open_size;
    }
    check(nnrt_network_set_shape(network, i, port.shape, port.rank));
  }
  check(nnrt_network_prepare(network));

  for (size_t i = 0; i < nnrt_network_input_count(network); ++i) {
    check(nnrt_network_input(network, i, &port));
    float* const values = calloc(port.bytes + 1, 1);
    for (size_t at = 0; values && port.dtype == NNRT_F32 && at < port.bytes / sizeof(float); ++at)
      values[at] = (float)at;
    check(nnrt_network_write(network, i, values, port.bytes));
    free(values);
  }
  check(nnrt_network_run(network));

  for (size_t i = 0; i < nnrt_network_output_count(network); ++i) {
    check(nnrt_network_output(network, i, &port));
    float* const values = malloc(port.bytes + 1);
    check(nnrt_network_read(network, i, values, port.bytes));
    printf("%s:", port.name);
    for (size_t at = 0; port.dtype == NNRT_F32 && at < port.bytes / sizeof(float) && at < 10; ++at)
      printf(" %g", values[at]);
    printf("\n");
    free(values);
  }
  nnrt_network_free(network);
}

static void generate(const char* path, char** prompt) {
  const char* const options[] = {"context=256", NULL};
  nnrt_generator* generator;
  int64_t token;
  check(nnrt_generator_load(path, options, &generator));
  for (; *prompt != NULL; ++prompt) {
    token = strtoll(*prompt, NULL, 10);
    check(nnrt_generator_append(generator, &token, 1));
  }
  for (int i = 0; i < 8; ++i) {
    check(nnrt_generator_next(generator, &token));
    printf("%" PRId64 "%c", token, i < 7 ? ' ' : '\n');
  }
  nnrt_generator_free(generator);
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "run") == 0) {
    run(argv[2], strtoll(argv[3], NULL, 10));
  } else if (argc >= 4 && strcmp(argv[1], "generate") == 0) {
    generate(argv[2], argv + 3);
  } else {
    fputs("usage: from_c run MODEL SIZE\n       from_c generate MODEL TOKEN...\n", stderr);
    return 2;
  }
  return 0;
}
