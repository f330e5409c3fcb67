//! The instruction sets that the kernels are compiled for.

/// Calls a `#[simd]` function with the best token that a level offers. Unlike `fearless_simd`'s macro it leaves
/// out SSE4.2, whose vectors are no wider than SSE2's, and which would add a third to the time that a build takes.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match ($level.as_avx512(), $level.as_avx2(), $level.as_sse2()) {
            (Some($simd), ..) => $body,
            (_, Some($simd), _) => $body,
            (.., Some($simd)) => $body,
            _ => unreachable!("every x86-64 processor has SSE2"),
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(crate) use dispatch;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::dispatch;
