//! Waiting between the tries of a request.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The retries that are left. Pauses double, and are drawn at random so that runs do not collide again.
pub struct Patience {
    retries_left: usize,
    longest: Duration,
}

impl Patience {
    pub fn new(retries: usize) -> Self {
        Self {
            retries_left: retries,
            longest: FIRST_PAUSE,
        }
    }

    /// Waits before a retry. `false` if there is to be none.
    pub fn pause(&mut self) -> bool {
        if self.retries_left == 0 {
            return false;
        }
        tracing::debug!(self.retries_left, "waiting to ask the catalog again");
        self.retries_left -= 1;
        std::thread::sleep(self.longest.mul_f64(0.5 + fastrand::f64() / 2.0));
        self.longest = LONGEST_PAUSE.min(self.longest * 2);
        true
    }
}
