/* The AVX2 intrinsics for x86-64, and HAS_AVX2, which tells at run time whether the CPU has them. */
#ifndef RECSTREAM_AVX2_H
#define RECSTREAM_AVX2_H

#include <immintrin.h>

#ifdef _MSC_VER
#ifdef __clang__
/* Older versions of clang-cl declare only the intrinsics that the whole file is compiled for.
 * Each of these headers depends on the ones before it. */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#endif
#include <isa_availability.h>
extern int __isa_available;
#define HAS_AVX2 (__isa_available >= __ISA_AVAILABLE_AVX2)
#else
#define HAS_AVX2 __builtin_cpu_supports("avx2")
#endif

#endif
