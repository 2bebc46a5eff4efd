//! All that the profiler needs of the system and of the processor: a thread's CPU time, a tick as that passes, and the registers at
//! the tick.
//!
//! On Linux a tick is SIGPROF, from a timer on the thread's own CPU clock. That clock stands still while the thread waits, so a
//! tick does not wake it, and a system call that a tick does meet is restarted. The handler runs on a stack of its own.

use std::io;

pub use this::{Ticker, caller_without_frame, thread_time};

#[derive(Clone, Copy)]
pub struct Registers {
    pub instruction: usize,
    pub stack: usize,
    pub frame: usize,
}

/// It runs in the midst of any instruction of its thread.
pub type OnTick = Box<dyn Fn(Registers)>;

/// The caller's frame pointer, and the address that the function returns to.
///
/// # Safety
/// Two words at that address can be read.
pub unsafe fn frame_record(frame: usize) -> [usize; 2] {
    // SAFETY: by the contract.
    unsafe { (frame as *const [usize; 2]).read_unaligned() }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod this {
    use std::cell::Cell;
    use std::ffi::c_void;
    use std::ptr::{null, null_mut};
    use std::sync::atomic::{Ordering, compiler_fence};
    use std::time::Duration;

    use super::{OnTick, Registers, io};

    /// The kernel looks at CPU clocks only at its own ticks, which mostly come 250 or 1,000 times a second.
    const INTERVAL: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    const STACK_BYTES: usize = 128 << 10;

    thread_local! {
        static ON_TICK: Cell<*const OnTick> = const { Cell::new(null()) };
    }

    /// It is safe in a tick.
    pub fn thread_time() -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a local.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Ticks on the thread that has made it, which has only one at a time.
    pub struct Ticker {
        timer: Option<libc::timer_t>,
        on_tick: *mut OnTick,
        stack: Vec<u8>,
        earlier_stack: libc::stack_t,
    }

    impl Ticker {
        pub fn start(on_tick: OnTick) -> io::Result<Self> {
            let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
            // SAFETY: all zeros is a valid start for each of these, and the pointers are to locals. `drop` undoes each step before
            // what it points to goes.
            unsafe {
                let mut stack = Vec::<u8>::with_capacity(STACK_BYTES);
                let own =
                    libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
                let mut earlier_stack = std::mem::zeroed();
                check(libc::sigaltstack(&own, &mut earlier_stack))?;
                let mut ticker =
                    Self { timer: None, on_tick: Box::into_raw(Box::new(on_tick)), stack, earlier_stack };
                ON_TICK.set(ticker.on_tick);

                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
                libc::sigfillset(&mut action.sa_mask);
                check(libc::sigaction(libc::SIGPROF, &action, null_mut()))?;

                let (mut event, mut timer): (libc::sigevent, _) = (std::mem::zeroed(), null_mut());
                event.sigev_notify = libc::SIGEV_THREAD_ID;
                event.sigev_signo = libc::SIGPROF;
                event.sigev_notify_thread_id = libc::gettid();
                check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
                ticker.timer = Some(timer);
                let times = libc::itimerspec { it_interval: INTERVAL, it_value: INTERVAL };
                check(libc::timer_settime(timer, 0, &times, null_mut()))?;
                Ok(ticker)
            }
        }
    }

    impl Drop for Ticker {
        /// The handler stays, since a tick may still be on its way.
        fn drop(&mut self) {
            ON_TICK.set(null());
            compiler_fence(Ordering::SeqCst);
            // SAFETY: each is what `start` made or replaced, on this thread, and no tick uses it any more.
            unsafe {
                self.timer.map(|timer| libc::timer_delete(timer));
                libc::sigaltstack(&self.earlier_stack, null_mut());
                drop(Box::from_raw(self.on_tick));
            }
            self.stack = Vec::new();
        }
    }

    extern "C" fn handle(_: libc::c_int, _: *const libc::siginfo_t, context: *const c_void) {
        // SAFETY: the system gives the interrupted context, and the thread's ticker clears its pointer before that goes.
        unsafe {
            let Some(on_tick) = ON_TICK.get().as_ref() else { return };
            let register =
                |number| (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[number as usize] as usize;
            let [instruction, stack, frame] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(register);
            // The code that was interrupted may be about to read it.
            let errno = *libc::__errno_location();
            on_tick(Registers { instruction, stack, frame });
            *libc::__errno_location() = errno;
        }
    }

    /// Where a function of Cranelift's returns to, if the frame pointer is its caller's: before `push rbp; mov rbp, rsp` is
    /// done, and at `ret`.
    ///
    /// # Safety
    /// The registers are those of a tick, in the function that starts there.
    pub unsafe fn caller_without_frame(registers: Registers, start: usize) -> Option<usize> {
        const RET: u8 = 0xC3;
        // SAFETY: by the contract, that is an instruction, and the stack has a return address there.
        unsafe {
            let pushed = match registers.instruction - start {
                pushed @ (0 | 1) => pushed,
                _ if *(registers.instruction as *const u8) == RET => 0,
                _ => return None,
            };
            Some(*(registers.stack as *const usize).add(pushed))
        }
    }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod this {
    use std::time::Duration;

    use super::{OnTick, Registers, io};

    pub fn thread_time() -> Duration {
        Duration::ZERO
    }

    pub enum Ticker {}

    impl Ticker {
        pub fn start(_: OnTick) -> io::Result<Self> {
            Err(io::Error::other("that needs Linux on x86-64"))
        }
    }

    /// # Safety
    /// There is no tick to call it from.
    pub unsafe fn caller_without_frame(_: Registers, _: usize) -> Option<usize> {
        None
    }
}
