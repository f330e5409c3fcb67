//! Training in one call, its options and its progress reports.

use std::ops::ControlFlow;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use libc::{c_int, c_void, size_t};
use safer_ffi::prelude::repr_c;

use super::data::bspn_matrix;
use super::device::{bspn_device_options, read_device};
use super::error::{bspn_error, unknown};
use super::float_mode::in_hosts;
use super::matrix::Matrix;
use super::model::{bspn_model, read_model};
use super::options::{self, Options, column, nonzero};
use super::pointer::{new_handle_if, optional_slice};
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure, error};
use crate::base::team::Team;
use crate::data::Data;
use crate::model::Model;
use crate::optim::Method;
use crate::train::{BatchSize, EmOptions, FitOptions, Init, Progress, State, fit};

/// Start: parametric leaves from the data, unless they were set, imported or trained. Other parameters are kept.
/// Saving and loading change nothing.
pub const BSPN_INIT_AUTO: u32 = 0;
/// Start: from the model's parameters as they are.
pub const BSPN_INIT_KEEP: u32 = 1;
/// Start: from new random parameters, and parametric leaves from the data. Zero weights stay.
pub const BSPN_INIT_RANDOM: u32 = 2;

/// Method: EM that blends statistics, so a node moves as far as the batch's flow through it warrants.
pub const BSPN_METHOD_EM: u32 = 0;
/// Method: DeeProb-kit's EM, in which every parameter moves by the step towards its estimate.
pub const BSPN_METHOD_EM_BLEND: u32 = 1;
/// Method: LibSPN's hard EM, in which a row counts only along its max-product path.
pub const BSPN_METHOD_HARD_EM: u32 = 2;
/// Method: raises the likelihood of `target_column` given the other cells, by Adam. The step is its learning rate.
pub const BSPN_METHOD_DISCRIMINATIVE: u32 = 3;

/// State: more updates may follow.
pub const BSPN_RUNNING: u32 = 0;
/// State: all requested updates were made.
pub const BSPN_STOPPED_ITERATIONS: u32 = 1;
/// State: the validation likelihood stopped rising.
pub const BSPN_STOPPED_CONVERGED: u32 = 2;
/// State: `max_seconds` ran out.
pub const BSPN_STOPPED_TIME: u32 = 3;
/// State: the progress callback asked to stop.
pub const BSPN_STOPPED_CANCELLED: u32 = 4;

/// A report on training. Log-likelihoods are weighted means per row; in discriminative training, of the target
/// given the other cells.
#[repr(C)]
pub struct bspn_progress {
    /// Updates made so far.
    pub iteration: size_t,
    /// Updates requested, or 0 if their number is open.
    pub num_iter: size_t,
    /// The update whose model is the best by validation; the latest if there is no validation.
    pub best_iteration: size_t,
    /// Of the latest batch, before its update.
    pub batch_log_likelihood: f64,
    /// The latest measurement, or NaN if there is none yet. In the last call, that of the model returned.
    pub validation_log_likelihood: f64,
    /// Since `bspn_fit` began.
    pub seconds: f64,
    /// `BSPN_RUNNING`, except in one last call, where it is one of `BSPN_STOPPED_*`.
    pub state: u32,
}

/// Called on the caller's thread after every update, and once at the end. Non-zero stops training, and the
/// call succeeds with the best model by validation, or with the latest where there is no validation. It must
/// return (no exception, no longjmp), and must not change or free what was passed to `bspn_fit`.
pub type bspn_progress_fn =
    Option<unsafe extern "C" fn(progress: *const bspn_progress, user: *mut c_void) -> c_int>;

/// Sums values in place over all workers, as `MPI_Allreduce` does, giving each the same bits. `len` fits an
/// `int`. It is called on the caller's thread and must return; non-zero is `BSPN_ERROR_CALLBACK`.
pub type bspn_allreduce_fn =
    Option<unsafe extern "C" fn(values: *mut f64, len: size_t, user: *mut c_void) -> c_int>;

/// How to train. Fields after `size` default to 0 or NULL, unless they say otherwise.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_fit_options {
    pub size: size_t,
    /// Decides the start, the batches and the rows held out.
    pub seed: u64,
    /// One of `BSPN_METHOD_*`.
    pub method: u32,
    /// One of `BSPN_INIT_*`.
    pub init: u32,
    /// Updates. 0: until the validation likelihood stops rising, keeping the best model.
    pub num_iter: size_t,
    /// Rows per update, or ...
    pub batch_size: size_t,
    /// ... their fraction of the rows, in (0, 1]. Both 0: chosen from the data. Both set: an error.
    pub batch_fraction: f64,
    /// In (0, 1]. 0: a schedule.
    pub step_size: f64,
    /// Rows of smoothing per node and update. Negative, the default: chosen from the data.
    pub pseudocount: f64,
    /// Stops after the update that passes this time. 0: no limit.
    pub max_seconds: f64,
    /// What `BSPN_METHOD_DISCRIMINATIVE` predicts; other methods ignore it. The default, -1, is the column
    /// of the model's class root.
    pub target_column: i64,
    /// NULL, or how many times each row counts.
    pub row_weights: *const f64,
    /// Rows by which the best model is picked. NULL: held out from the data if `num_iter` is 0.
    pub validation: *const bspn_matrix,
    pub progress: bspn_progress_fn,
    /// NULL, or the link between workers that train together. Each passes the same model and options, and its
    /// own rows, which may be none. A failure, a cancellation or `max_seconds` on one ends the call on all.
    pub allreduce: bspn_allreduce_fn,
    /// This worker, counted from 0.
    pub rank: u32,
    /// 1 by default.
    pub num_workers: u32,
    /// Passed to the callbacks.
    pub user: *mut c_void,
    /// The chance, in [0, 1), that `BSPN_METHOD_DISCRIMINATIVE` marginalises each of a row's other cells.
    /// Negative, the default: 0.2.
    pub dropout: f64,
}

// SAFETY: it is `size` and then numbers and nullable pointers, with the 32-bit integers in pairs.
unsafe impl Options for bspn_fit_options {
    const INIT: &str = "bspn_fit_options_init";
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        seed: 0,
        method: BSPN_METHOD_EM,
        init: BSPN_INIT_AUTO,
        num_iter: 0,
        batch_size: 0,
        batch_fraction: 0.0,
        step_size: 0.0,
        pseudocount: -1.0,
        max_seconds: 0.0,
        target_column: -1,
        row_weights: ptr::null(),
        validation: ptr::null(),
        progress: None,
        allreduce: None,
        rank: 0,
        num_workers: 1,
        user: ptr::null_mut(),
        dropout: -1.0,
    };
}

impl bspn_fit_options {
    /// Reads the options of a call that workers make together, and tells them if it cannot begin.
    ///
    /// # Safety
    /// As for [`options::read`] and [`Self::with_team`].
    pub(super) unsafe fn read_for_team(options: *const Self, can_begin: Result<()>) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            let (options, rest) = options::read_known("options", options)?;
            let Err(error) = can_begin.and(rest) else { return Ok(options) };
            options.with_team(|| Err(error)).map(|(options, _)| options)
        }
    }

    /// Reads a call's other arguments, and if that fails, tells the other workers, who are waiting.
    ///
    /// # Safety
    /// `allreduce` takes `user`, on any thread that uses the team, for as long as that lives.
    pub(super) unsafe fn with_team<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<(T, Team)> {
        let Self { rank, num_workers, .. } = *self;
        let Some(allreduce) = self.allreduce else {
            ensure!(num_workers <= 1, Argument, "num_workers is {num_workers}, but allreduce is NULL");
            ensure!(rank == 0, Argument, "rank is {rank}, but allreduce is NULL");
            return Ok((read()?, Team::default()));
        };
        let user = AtomicPtr::new(self.user);
        let sum = move |values: &mut [f64]| {
            let user = user.load(Ordering::Relaxed);
            // SAFETY: the caller's promise is the same.
            let code = in_hosts(|| unsafe { allreduce(values.as_mut_ptr(), values.len(), user) });
            if code == 0 { Ok(()) } else { Err(format!("it returned {code}")) }
        };
        let mut team = Team::new(rank, num_workers, Box::new(sum));
        match read() {
            Ok(arguments) => Ok((arguments, team)),
            failed => team.handshake(failed, || Ok(Vec::new())).map(|arguments| (arguments, team)),
        }
    }

    /// The part that a trainer uses too.
    pub(super) fn em(&self) -> Result<EmOptions> {
        let method = match self.method {
            BSPN_METHOD_EM => Ok(Method::Em),
            BSPN_METHOD_EM_BLEND => Ok(Method::EmBlend),
            BSPN_METHOD_HARD_EM => Ok(Method::HardEm),
            BSPN_METHOD_DISCRIMINATIVE => Ok(Method::Discriminative),
            other => Err(unknown("method", other, "BSPN_METHOD_*")),
        };
        let init = match self.init {
            BSPN_INIT_AUTO => Ok(Init::Auto),
            BSPN_INIT_KEEP => Ok(Init::Keep),
            BSPN_INIT_RANDOM => Ok(Init::Random),
            other => Err(unknown("init", other, "BSPN_INIT_*")),
        };
        // A NaN is passed on, to be refused.
        let given = |value: f64| if value < 0.0 { None } else { Some(value) };
        let (method, init) = (method?, init?);
        let (target_column, dropout) = if method == Method::Discriminative {
            (column("target_column", self.target_column)?, given(self.dropout))
        } else {
            (None, None)
        };
        Ok(EmOptions {
            seed: self.seed,
            method,
            init,
            pseudocount: given(self.pseudocount),
            target_column,
            dropout,
        })
    }

    /// Runs a training call with these options.
    ///
    /// # Safety
    /// The structs describe themselves, `row_weights` has one element per row, and the callbacks take `user`
    /// and change no input.
    pub(super) unsafe fn train<T>(
        &self,
        data: *const bspn_matrix,
        device: *const bspn_device_options,
        read_rest: impl FnOnce() -> Result<T>,
        train: impl FnOnce(T, Data, FitOptions, &DeviceOptions) -> Result<Model>,
    ) -> Result<bspn_model> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            let mut report = |progress: &Progress| match self.progress {
                Some(callback) if in_hosts(|| callback(&progress.into(), self.user)) != 0 => {
                    ControlFlow::Break(())
                }
                _ => ControlFlow::Continue(()),
            };
            let ((rest, data, options, device), team) = self.with_team(|| {
                let (rest, data) = (read_rest()?, Matrix::new("data", data)?.data);
                let options = FitOptions {
                    em: self.em()?,
                    num_iter: nonzero(self.num_iter),
                    batch: self.batch()?,
                    step_size: nonzero(self.step_size),
                    max_seconds: nonzero(self.max_seconds),
                    row_weights: optional_slice("row_weights", self.row_weights, data.rows())?,
                    validation: Matrix::optional("validation", self.validation)?.map(|table| table.data),
                    progress: Some(&mut report),
                    team: Team::default(),
                };
                Ok((rest, data, options, read_device(device)?))
            })?;
            train(rest, data, FitOptions { team, ..options }, &device).map(bspn_model::new)
        }
    }

    fn batch(&self) -> Result<BatchSize> {
        match (nonzero(self.batch_size), nonzero(self.batch_fraction)) {
            (None, None) => Ok(BatchSize::Auto),
            (Some(rows), None) => Ok(BatchSize::Rows(rows)),
            (None, Some(fraction)) => Ok(BatchSize::Fraction(fraction)),
            (Some(_), Some(_)) => Err(error!(Argument, "batch_size and batch_fraction are both set")),
        }
    }
}

impl From<&Progress> for bspn_progress {
    fn from(progress: &Progress) -> Self {
        Self {
            iteration: progress.iteration,
            num_iter: progress.num_iter.unwrap_or(0),
            best_iteration: progress.best_iteration,
            batch_log_likelihood: progress.batch_log_likelihood,
            validation_log_likelihood: progress.validation_log_likelihood.unwrap_or(f64::NAN),
            seconds: progress.seconds,
            state: match progress.state {
                State::Running => BSPN_RUNNING,
                State::Iterations => BSPN_STOPPED_ITERATIONS,
                State::Converged => BSPN_STOPPED_CONVERGED,
                State::Time => BSPN_STOPPED_TIME,
                State::Cancelled => BSPN_STOPPED_CANCELLED,
            },
        }
    }
}

/// Sets the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_fit_options_init(options: *mut bspn_fit_options, size: size_t) {
    // SAFETY: `options` has `size` bytes.
    unsafe { options::init(options, size) }
}

/// Trains, and returns a new model. On the CPU, the same seed, data and thread count give the same bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_fit(
    model: Option<&bspn_model>,
    data: *const bspn_matrix,
    options: *const bspn_fit_options,
    device: *const bspn_device_options,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the structs describe themselves, `row_weights` has one element per row, `progress` takes
    // `user` and changes no input, and `out` is writable.
    unsafe {
        new_handle_if(out, |can_begin| {
            let run = |model, data: Data, options: FitOptions, device: &_| fit(model, data, options, device);
            bspn_fit_options::read_for_team(options, can_begin)?.train(
                data,
                device,
                || read_model(model),
                run,
            )
        })
    }
}
