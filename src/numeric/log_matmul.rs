//! Matrix products of logarithms.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView1, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, Ix2, s};

use super::{bounds, math};
use crate::base::error::{Result, ensure, error};
use crate::base::memory;
use crate::base::threads::ThreadPool;

/// Rows of `a` per task.
const PANEL_ROWS: usize = 256;
/// Terms summed in f32 before the sum moves to f64.
const PANEL_TERMS: usize = 1024;

/// `out[i] = log(exp(a[i]) · exp(b[i]))` for each `i`, on the CPU; `None` is every core.
///
/// Unlike shifting by the maxima alone, this keeps the exactness contract however far apart the entries
/// lie. They may be `-inf`, but not NaN or `+inf`.
pub fn log_matmul(
    a: ArrayView3<f32>,
    b: ArrayView3<f32>,
    mut out: ArrayViewMut3<f32>,
    threads: Option<usize>,
) -> Result<()> {
    let ((batch, m, k), n) = (a.dim(), b.dim().2);
    ensure!(
        b.dim() == (batch, k, n) && out.dim() == (batch, m, n),
        Argument,
        "a is {:?} and b is {:?}, which do not multiply to out's {:?}",
        a.shape(),
        b.shape(),
        out.shape()
    );
    let mut pool = ThreadPool::new(threads)?;
    if out.is_empty() {
        return Ok(());
    }
    check_logs("a", a)?;
    check_logs("b", b)?;

    let panels = batch * m.div_ceil(PANEL_ROWS);
    let threads = pool.threads_for(out.len().saturating_mul(k + 32)).min(panels);
    let mut scratches =
        (0..threads).map(|_| Scratch::new(m.min(PANEL_ROWS), k, n)).collect::<Result<Vec<_>>>()?;
    let tasks = out.outer_iter_mut().enumerate().flat_map(|(i, out)| {
        out.into_axis_chunks_iter_mut(Axis(0), PANEL_ROWS)
            .enumerate()
            .map(move |(panel, out)| (i, panel, out))
    });
    pool.for_each(&mut scratches, tasks, |scratch, (i, panel, out)| {
        let rows = panel * PANEL_ROWS..panel * PANEL_ROWS + out.nrows();
        scratch.multiply(a.slice(s![i, rows, ..]), b.index_axis(Axis(0), i), out);
    });
    Ok(())
}

/// Refuses entries that are no logarithm, or that could sum past what an f32 holds.
fn check_logs(name: &str, logs: ArrayView3<f32>) -> Result<()> {
    const LIMIT: f32 = f32::MAX / 2.0;
    let is_log = |x: f32| (x.abs() <= LIMIT) | (x == f32::NEG_INFINITY);
    if logs.fold(true, |all, &x| all & is_log(x)) {
        return Ok(());
    }
    logs.indexed_iter().find(|(_, x)| !is_log(**x)).map_or(Ok(()), |((i, row, column), x)| {
        let error = error!(Data, "{x:?} is neither -inf nor within ±{LIMIT:e}");
        Err(error.at(row, Some(column)).within(format_args!("matrix {i} of {name}")))
    })
}

/// One operand in linear space, with `k` entries per line.
struct Scaled {
    mantissas: Vec<f32>,
    /// What was subtracted from each line's logs.
    shifts: Vec<f32>,
}

impl Scaled {
    fn new(lines: usize, k: usize) -> Result<Self> {
        Ok(Self {
            mantissas: memory::zeros(lines.saturating_mul(k), "log_matmul")?,
            shifts: memory::zeros(lines, "log_matmul")?,
        })
    }

    fn fill(&mut self, logs: ArrayView2<f32>) -> (ArrayView2<'_, f32>, &[f32]) {
        let mantissas = &mut self.mantissas[..logs.len()];
        matrix(mantissas, logs.raw_dim()).assign(&logs);
        math::exp_lines(mantissas, &mut self.shifts[..logs.nrows()]);
        (ArrayView2::from_shape(logs.dim(), &*mantissas).expect("it was just filled"), &self.shifts)
    }
}

struct Scratch {
    a: Scaled,
    b: Scaled,
    partial: Vec<f32>,
    sums: Vec<f64>,
}

impl Scratch {
    fn new(m: usize, k: usize, n: usize) -> Result<Self> {
        let (partial, sums) = (memory::zeros(m * n, "log_matmul")?, memory::zeros(m * n, "log_matmul")?);
        Ok(Self { a: Scaled::new(m, k)?, b: Scaled::new(n, k)?, partial, sums })
    }

    fn multiply(&mut self, a: ArrayView2<f32>, b: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        let ((left, row_shifts), (right, column_shifts)) = (self.a.fill(a), self.b.fill(b.t()));
        let (partial, sums) = (&mut self.partial[..out.len()], &mut self.sums[..out.len()]);
        sums.fill(0.0);
        for (left, right) in
            left.axis_chunks_iter(Axis(1), PANEL_TERMS).zip(right.axis_chunks_iter(Axis(1), PANEL_TERMS))
        {
            general_mat_mul(1.0, &left, &right.t(), 0.0, &mut matrix(partial, out.raw_dim()));
            sums.iter_mut().zip(&*partial).for_each(|(sum, &part)| *sum += f64::from(part));
        }
        math::ln_all(sums);

        // Each of the k terms loses less than 2^MANTISSA_LOG2 to flushing, so a sum above e^14 times k such losses
        // is off by under 1e-6 nats.
        let log_top = f64::from(bounds::MANTISSA_LOG2) * std::f64::consts::LN_2;
        let trusted = log_top + (a.ncols() as f64).ln() + 14.0;
        for (((row, mut out), sums), &row_shift) in
            a.outer_iter().zip(out.outer_iter_mut()).zip(sums.chunks(b.ncols())).zip(row_shifts)
        {
            for (column, ((out, &sum), &column_shift)) in
                out.iter_mut().zip(sums).zip(column_shifts).enumerate()
            {
                let shift = f64::from(row_shift) + f64::from(column_shift);
                *out =
                    if sum > trusted { sum - 2.0 * log_top + shift } else { log_dot(row, b.column(column)) }
                        as f32;
            }
        }
    }
}

fn matrix(values: &mut [f32], shape: Ix2) -> ArrayViewMut2<'_, f32> {
    ArrayViewMut2::from_shape(shape, values).expect("the buffer was cut to this shape")
}

/// One entry, in log space throughout.
fn log_dot(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f64 {
    /// Terms this far below the largest cannot show in an f32.
    const NEGLIGIBLE: f64 = -40.0;
    let terms = || a.iter().zip(b).map(|(&a, &b)| f64::from(a) + f64::from(b));
    let largest = terms().fold(f64::MIN, f64::max);
    largest
        + terms().map(|term| term - largest).filter(|&term| term > NEGLIGIBLE).map(f64::exp).sum::<f64>().ln()
}
