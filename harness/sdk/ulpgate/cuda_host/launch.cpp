// The scheduler, for a plugin whose files define ULPGATE_CUDA_HOST_LINKED and so leave it out.
#include <ulpgate/cuda_host/launch.hpp>

namespace ulpgate::sdk::cuda_host {

template void launch(const Configuration&, const void*, std::function<void()>);

}  // namespace ulpgate::sdk::cuda_host
