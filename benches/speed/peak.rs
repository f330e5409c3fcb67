//! The machine's limits: multiply-adds that touch no memory, and reading memory with no arithmetic.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use fearless_simd::{Level, dispatch, prelude::*};

/// Independent sums: enough to hide the instruction's latency, and few enough for 16 registers.
const CHAINS: usize = 12;
const ROUNDS: usize = 20_000_000;

/// Floating-point operations per second, as the best of several tries.
pub fn flops(threads: usize) -> f64 {
    let attempt = || {
        let start = Instant::now();
        let operations: usize = thread::scope(|scope| {
            let spin = || dispatch!(Level::new(), simd => spin(simd));
            let handles: Vec<_> = (0..threads).map(|_| scope.spawn(spin)).collect();
            handles.into_iter().map(|handle| handle.join().expect("arithmetic does not panic")).sum()
        });
        operations as f64 / start.elapsed().as_secs_f64()
    };
    (0..15).map(|_| attempt()).fold(0.0, f64::max)
}

/// Bytes read per second from far more memory than the caches hold, as the best of several tries.
pub fn bandwidth(threads: usize) -> f64 {
    let words = vec![1u64; 32 << 20];
    let attempt = || {
        let start = Instant::now();
        thread::scope(|scope| {
            for words in words.chunks(words.len().div_ceil(threads)) {
                scope.spawn(
                    || dispatch!(Level::new(), _ => black_box(words.iter().fold(0, |all, word| all ^ word))),
                );
            }
        });
        size_of_val(&words[..]) as f64 / start.elapsed().as_secs_f64()
    };
    (0..5).map(|_| attempt()).fold(0.0, f64::max)
}

/// Returns how many operations it made.
#[inline(always)]
fn spin<S: Simd>(simd: S) -> usize {
    let (factor, term) = (S::f32s::splat(simd, black_box(0.5)), S::f32s::splat(simd, black_box(1.0)));
    let mut sums = black_box([term; CHAINS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    2 * S::f32s::LEN * CHAINS * ROUNDS
}
