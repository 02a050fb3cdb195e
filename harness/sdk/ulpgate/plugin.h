/* The ulpgate plugin ABI. A back end is a shared library that exports ulpgate_plugin_entry.
 *
 * Every struct starts with its size and only ever grows at its end, and lists hold pointers, so
 * a plugin and a harness of different releases work together. Calls into a plugin come from
 * one thread. While one runs, any of the plugin's threads may call `report` and `allocate`.
 * docs/plugins.md lists the keys of `report`; plugin.hpp is a C++ layer over this header. */
#ifndef ULPGATE_PLUGIN_H
#define ULPGATE_PLUGIN_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULPGATE_ABI_VERSION 1

/* With any status but ULPGATE_OK, first report a "message". */
typedef int32_t ulpgate_status;
#define ULPGATE_OK 0
#define ULPGATE_UNSUPPORTED 1   /* a skip; from `open`, the back end is not usable here */
#define ULPGATE_OUT_OF_MEMORY 2 /* a skip */
#define ULPGATE_ERROR 3         /* a failure; the worker is replaced */

/* The case gave no strides, so the kernel may copy the tensor to a layout of its own. */
#define ULPGATE_ANY_LAYOUT 1U
/* This output is the same memory as the input that `alias` names. */
#define ULPGATE_IN_PLACE 2U

/* Strides count elements. Four-bit elements lie two to a byte, the first in the low half. */
typedef struct ulpgate_tensor {
  size_t size;
  const char* name;
  DLTensor tensor; /* always with strides; `data` is null until `execute`, then 64-byte aligned */
  uint32_t flags;
  const char* alias;
  /* An element stands for (element - zero point) * scale. These name inputs, or are null. Each is
   * a scalar, or has a value for each block. Only a plugin that reported "tensor_feature" sees any.
   */
  const char* scale;
  const char* zero_point;
  const int64_t* block; /* with either: its size on each axis; the last block may be partial */
} ulpgate_tensor;

/* `text`, or `count` numbers. Whole numbers and flags fill both `integers` and `reals`. */
typedef struct ulpgate_attribute {
  size_t size;
  const char* name;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* text;
  int32_t is_list; /* tells a list of one number from a number; check `size` first */
} ulpgate_attribute;

/* A fused elementwise op. The result so far is its first operand. */
typedef struct ulpgate_step {
  size_t size;
  const char* op;
  const ulpgate_attribute* const* attributes;
  const char* input; /* the name of its second operand among the problem's inputs, or null */
} ulpgate_step;

/* The case needs the same bits from every call, so a kernel whose bits may vary is no choice. */
#define ULPGATE_DETERMINISTIC 1U

/* Lists end with a null pointer. Shapes are valid, and attributes have their defaults. */
typedef struct ulpgate_problem {
  size_t size;
  const char* op;
  const ulpgate_tensor* const* inputs;
  const ulpgate_tensor* const* outputs;
  const ulpgate_attribute* const* attributes;
  const ulpgate_step* const* epilogue;
  const ulpgate_attribute* const* options; /* the case's text settings for this back end */
  uint32_t flags;                          /* check `size` first */
} ulpgate_problem;

typedef struct ulpgate_host {
  size_t size;
  /* Tells the harness a fact, such as "version" or "implementation". Both texts are copied. */
  void (*report)(const struct ulpgate_host* host, const char* key, const char* value);
  /* Guarded, poisoned memory on the back end's device, until `execute` returns; null if there
   * is none left. Every buffer that a kernel writes should come from here. */
  void* (*allocate)(const struct ulpgate_host* host, size_t bytes);
  void* stream; /* the device's, or null */
} ulpgate_host;

typedef struct ulpgate_settings {
  size_t size;
  int32_t threads;
  int32_t device_index;
  const char* isa; /* null for the best */
} ulpgate_settings;

/* For kernels that run in other memory than the host's. The harness copies tensors there and
 * back with their canaries, and calls `synchronize` after every `execute`. Copies block. */
typedef struct ulpgate_device {
  size_t size;
  int32_t type; /* a DLDeviceType */
  void* (*stream)(void);
  ulpgate_status (*allocate)(const ulpgate_host* host, size_t bytes, void** memory);
  void (*release)(void* memory);
  ulpgate_status (*upload)(const ulpgate_host* host, void* to, const void* from, size_t bytes);
  ulpgate_status (*download)(const ulpgate_host* host, void* to, const void* from, size_t bytes);
  /* Waits for the device, and returns any launch or execution error since the last call. */
  ulpgate_status (*synchronize)(const ulpgate_host* host);
} ulpgate_device;

typedef struct ulpgate_plugin {
  size_t size;
  uint32_t abi_version;
  const char* name; /* letters, digits, '-' and '_' */
  /* Called once. Applies the settings, and reports those that really hold. */
  ulpgate_status (*open)(const ulpgate_host* host, const ulpgate_settings* settings);
  /* Decides whether the problem is supported, and reports its implementation and arithmetic. */
  ulpgate_status (*prepare)(const ulpgate_host* host, const ulpgate_problem* problem, void** plan);
  /* Runs the prepared problem. May be called many times, with other data at other addresses. */
  ulpgate_status (*execute)(const ulpgate_host* host, const ulpgate_problem* problem, void* plan);
  void (*release)(void* plan);
  const ulpgate_device* device; /* null for host memory */
  const char* const* own_ops;   /* ops that the harness does not know; may be null */
} ulpgate_plugin;

__attribute__((visibility("default"))) const ulpgate_plugin* ulpgate_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
