// A coroutine with a stack of its own. A tiled kernel switches between them millions of times.
//
//   Fibre(entry, stack_bytes, slack)  `entry` must never return. It starts `slack` bytes below the
//                                     stack's end
//   resume()                          runs it until it calls pause()
//   rewind()                          makes it start anew, and unwinds nothing
#pragma once

#ifdef __x86_64__
#include <ulpgate/cuda_host/fibre_x86_64.hpp>
#else
#include <ulpgate/cuda_host/fibre_libc.hpp>
#endif
