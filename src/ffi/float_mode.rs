//! The thread's floating-point mode. A host may flush subnormals, round in another direction or trap on NaN,
//! while the library is compiled for the default mode. So a call runs in that, and then puts the host's back.

use std::cell::Cell;

thread_local! {
    /// The host's, while a call lasts.
    static HOSTS: Cell<Option<register::Mode>> = const { Cell::new(None) };
}

/// Runs a call's body, which must not unwind.
pub(super) fn in_default<T>(body: impl FnOnce() -> T) -> T {
    enter();
    let result = apart(body);
    leave();
    result
}

/// Runs one of the host's callbacks from within [`in_default`].
pub(super) fn in_hosts<T>(callback: impl FnOnce() -> T) -> T {
    leave();
    let result = apart(callback);
    enter();
    result
}

/// The compiler knows nothing of modes, and could move inlined arithmetic across a change.
#[inline(never)]
fn apart<T>(body: impl FnOnce() -> T) -> T {
    body()
}

fn enter() {
    let hosts = register::read();
    HOSTS.set(Some(hosts));
    if hosts & !register::FLAGS != register::DEFAULT {
        register::write(register::DEFAULT);
    }
}

fn leave() {
    if let Some(hosts) = HOSTS.take().filter(|&hosts| hosts != register::read()) {
        register::write(hosts);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// MXCSR.
    pub(super) type Mode = u32;
    pub(super) const DEFAULT: Mode = 0x1f80;
    /// The exceptions that have occurred, which change no result.
    pub(super) const FLAGS: Mode = 0x3f;

    pub(super) fn read() -> Mode {
        let mut mode: Mode = 0;
        // SAFETY: it writes those four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn write(mode: Mode) {
        // SAFETY: the mode is the default, or one that was read, under which the library does no arithmetic.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// FPCR.
    pub(super) type Mode = u64;
    pub(super) const DEFAULT: Mode = 0;
    pub(super) const FLAGS: Mode = 0;

    pub(super) fn read() -> Mode {
        let mode: Mode;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn write(mode: Mode) {
        // SAFETY: the mode is the default, or one that was read, under which the library does no arithmetic.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack, preserves_flags)) };
    }
}

/// Other processors keep the host's mode.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Mode = u32;
    pub(super) const DEFAULT: Mode = 0;
    pub(super) const FLAGS: Mode = 0;

    pub(super) fn read() -> Mode {
        DEFAULT
    }

    pub(super) fn write(_: Mode) {}
}
