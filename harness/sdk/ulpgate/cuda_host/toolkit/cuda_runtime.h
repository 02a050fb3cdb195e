// This folder stands in for the CUDA toolkit's headers in a CUDA_HOST plugin, under their names.
#pragma once

#define __CUDA_RUNTIME_H__

#include <device_functions.h>
#include <math_functions.h>
#include <vector_types.h>

#include <ulpgate/cuda_host/memory_api.hpp>

// nvcc's own headers bring these, and programs rely on it.
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstring>
#include <ctime>
