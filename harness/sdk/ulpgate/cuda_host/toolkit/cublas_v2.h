// cuda-host has no cuBLAS, and the translator names any use. Many files include this and use none.
#pragma once

#include <cuda_bf16.h>
