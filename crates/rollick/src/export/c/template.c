/* A policy from Rollick {version}: raw observation in, deterministic action out.

   Compile this file as C99, and link the maths library. To use it as its own header, define
   @_DECLARATIONS_ONLY before including it. Arrays are row-major. It uses no heap, and one
   static array, so two calls must not overlap. */

#include <stdint.h>

{sizes}

#ifdef __cplusplus
extern "C"
#endif
void $_act(
    {arguments});

#ifndef @_DECLARATIONS_ONLY

#include <math.h>

static float $_scratch[{scratch}];

{arrays}
{kernels}
void $_act(
    {arguments}) {{
    {statements}
}}

#endif
