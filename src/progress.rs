//! The progress bar, and Ctrl-C.

use std::io::{Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use keepone_core::Observer;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Draws on standard error, and only if that is a terminal.
pub struct Progress {
    bar: ProgressBar,
    started: Once,
}

impl Progress {
    pub fn new(is_shown: bool) -> Self {
        let target = if is_shown {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            bar: ProgressBar::with_draw_target(None, target),
            started: Once::new(),
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Progress {
    fn begin(&self, step: &str, total: u64) {
        // Before the first step there is nothing to clean up, and a read of standard input may be
        // waiting, which only the signal's default action would end.
        self.started.call_once(|| {
            // This fails where a signal is ignored, as under nohup, and so leaves it ignored. Without the
            // handler a signal is one more kind of crash, and as safe.
            let bar = self.bar.clone();
            let handled = ctrlc::try_set_handler(move || {
                if INTERRUPTED.swap(true, Relaxed) {
                    bar.finish_and_clear();
                    let _ = writeln!(
                        stderr(),
                        "keepone: stopped at once; recover finishes a commit that had begun"
                    );
                    std::process::exit(130);
                }
                bar.set_message("stopping");
            });
            // A script's `&` ignores only Ctrl-C, and such a job is still stopped with `kill`.
            if handled.is_err() {
                let _ =
                    signal_hook::flag::register(signal_hook::consts::SIGTERM, INTERRUPTED.clone());
            }
            if !self.bar.is_hidden() {
                self.bar.enable_steady_tick(Duration::from_millis(100));
            }
        });
        let template = if total == 0 {
            "{spinner} {msg}"
        } else {
            "{spinner} {msg:18} {wide_bar} {pos}/{len} {elapsed}"
        };
        self.bar
            .set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        self.bar.set_message(step.to_owned());
        self.bar.set_length(total);
        self.bar.set_position(0);
    }

    fn advance(&self, units: u64) {
        self.bar.inc(units);
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Relaxed)
    }
}
