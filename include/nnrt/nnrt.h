/* nnrt's C interface, for C99 and for any language that can call it. docs/bindings.md is its manual.
 *
 * A function that can fail gives NNRT_OK or the kind of failure, and nnrt_last_error() then names the cause. One thread
 * uses a handle at a time. Strings are UTF-8.
 *
 * `options` is NULL, or a list of "name=value" that ends with NULL. The names are those of the command's options, such
 * as "backend=opencl,cpu", "threads=2" or "precision=fp16".
 */

#ifndef NNRT_NNRT_H
#define NNRT_NNRT_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define NNRT_C __attribute__((visibility("default")))
#elif defined(NNRT_BUILDING_C)
#define NNRT_C __declspec(dllexport)
#else
#define NNRT_C __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add to both enumerations. */
typedef enum nnrt_status {
  NNRT_OK = 0,
  NNRT_INVALID_ARGUMENT = 1,
  NNRT_INVALID_MODEL = 2,
  NNRT_UNSUPPORTED = 3,
  NNRT_LIMIT_EXCEEDED = 4,
  NNRT_INVALID_STATE = 5,
  NNRT_IO = 6,
  NNRT_NO_DEVICE = 7,
  NNRT_DEVICE = 8,
  NNRT_OUT_OF_MEMORY = 9,
  NNRT_SYSTEM = 10 /* such as a thread that cannot start */
} nnrt_status;

typedef enum nnrt_dtype {
  NNRT_F32 = 0,
  NNRT_F16 = 1,
  NNRT_I8 = 2,
  NNRT_U8 = 3,
  NNRT_I16 = 4,
  NNRT_I32 = 5,
  NNRT_I64 = 6,
  NNRT_BOOL = 7, /* one byte, 0 or 1 */
  NNRT_U16 = 8,
  NNRT_U32 = 9,
  NNRT_F64 = 10
} nnrt_dtype;

/* An input or an output. Until the network has its shapes, an open size or rank is -1, and `bytes` is 0. */
typedef struct nnrt_port {
  const char* name; /* lasts as long as the network */
  nnrt_dtype dtype;
  int32_t rank;
  int64_t shape[8];
  size_t bytes;
} nnrt_port;

typedef struct nnrt_network nnrt_network;
typedef struct nnrt_generator nnrt_generator;

/* Such as "0.2.0". */
NNRT_C const char* nnrt_version(void);

/* The cause of this thread's last failure. It lasts until the next. */
NNRT_C const char* nnrt_last_error(void);

/* Reads a .onnx or .tflite file. If an input has open sizes, nnrt_network_prepare completes the load. */
NNRT_C nnrt_status nnrt_network_load(const char* path, const char* const* options, nnrt_network** network);
NNRT_C void nnrt_network_free(nnrt_network* network);

/* Ports are numbered from 0, in the model's order. */
NNRT_C size_t nnrt_network_input_count(const nnrt_network* network);
NNRT_C size_t nnrt_network_output_count(const nnrt_network* network);
NNRT_C nnrt_status nnrt_network_input(nnrt_network* network, size_t index, nnrt_port* port);
/* An output whose shape follows the data has its true shape after a run. */
NNRT_C nnrt_status nnrt_network_output(nnrt_network* network, size_t index, nnrt_port* port);

/* Shapes take effect together, at nnrt_network_prepare, or else at the next write, run or read. */
NNRT_C nnrt_status nnrt_network_set_shape(nnrt_network* network, size_t input, const int64_t* shape, int32_t rank);
NNRT_C nnrt_status nnrt_network_prepare(nnrt_network* network);

/* The data is dense and row-major, and `bytes` must be the port's. */
NNRT_C nnrt_status nnrt_network_write(nnrt_network* network, size_t input, const void* data, size_t bytes);
NNRT_C nnrt_status nnrt_network_run(nnrt_network* network);
NNRT_C nnrt_status nnrt_network_read(nnrt_network* network, size_t output, void* data, size_t bytes);

/* Gives every state its first value again. */
NNRT_C nnrt_status nnrt_network_reset(nnrt_network* network);

/* Loads a language model. The options may also be context, temperature, top_k, top_p and seed. */
NNRT_C nnrt_status nnrt_generator_load(const char* path, const char* const* options, nnrt_generator** generator);
NNRT_C void nnrt_generator_free(nnrt_generator* generator);

/* Adds tokens, such as a prompt or a user's turn. */
NNRT_C nnrt_status nnrt_generator_append(nnrt_generator* generator, const int64_t* tokens, size_t count);
/* Chooses the next token, and appends it. A full context is NNRT_LIMIT_EXCEEDED. */
NNRT_C nnrt_status nnrt_generator_next(nnrt_generator* generator, int64_t* token);
/* Keeps only the first `length` tokens. */
NNRT_C nnrt_status nnrt_generator_rewind(nnrt_generator* generator, size_t length);

#ifdef __cplusplus
}
#endif

#endif
