// A plugin from nvcc, which does nothing but open the GPU.
#include <ulpgate/cuda.hpp>

ULPGATE_PLUGIN("opener", backend) { ulpgate::sdk::gpu::use_device(backend); }
