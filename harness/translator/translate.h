// Turns preprocessed CUDA into C++ that calls ulpgate/cuda_host/translated.hpp.
//
// It works after the preprocessor, so it sees through headers and macros and meets no comments.
// It parses no C++ beyond brackets. Whatever needs types is left to the compiler: a launch stays
// a plain call, with its overloads, deduction and default arguments, and the kernel itself starts
// the threads. In short:
//
//   k<T><<<g, b>>>(x)          (PendingLaunch(g, b), k<T>(x))
//   __global__ void k(P p) {   void k(P p) { enter_kernel("k", [=]() mutable {
//   __shared__ T a[N];         typedef T A[N]; static auto& a = a guarded array of sizeof(A);
//   extern __shared__ T s[];   typedef T S[]; auto& s = the launch's dynamic shared memory;
//
// A line marker follows each edit, so the compiler's errors name the user's lines.
#pragma once

#include "translator/source.h"

namespace ulpgate::translator {

// Throws SourceError.
std::string translate(std::string_view preprocessed);

// The namespace of what the output calls.
inline const std::string runtime = "::ulpgate::sdk::cuda_host::";

// Each takes the index of the token that starts its construct: the `<<` of `<<<`, `__global__`
// and `__shared__`.
void translate_launch(Source& source, int at);
void translate_kernel(Source& source, int at);
void translate_shared(Source& source, int at);

// The first token of the declaration or statement around one.
int statement_start(const Source& source, int at);

}  // namespace ulpgate::translator
