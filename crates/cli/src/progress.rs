//! A progress bar on a terminal, and an occasional line anywhere else.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use rollick::Agent;

use crate::console;

const BAR_INTERVAL: Duration = Duration::from_millis(50);
pub const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    first_step: u64,
    started: Instant,
    shown: Instant,
}

impl Progress {
    pub fn start(agent: &Agent, last_step: u64) -> Self {
        let style = ProgressStyle::with_template(
            "{wide_bar} {human_pos}/{human_len} steps, {msg}, {eta} left",
        );
        let bar = ProgressBar::new(last_step)
            .with_position(agent.steps())
            .with_style(style.expect("a valid template"));
        bar.reset_eta();
        Self { bar, first_step: agent.steps(), started: Instant::now(), shown: Instant::now() }
    }

    pub fn show(&mut self, agent: &mut Agent) {
        for choice in agent.take_choices() {
            self.bar.suspend(|| console::note(choice));
        }
        for notice in agent.take_notices() {
            self.bar.suspend(|| console::notice(notice));
        }

        let interval = if self.bar.is_hidden() { LINE_INTERVAL } else { BAR_INTERVAL };
        if self.shown.elapsed() < interval {
            return;
        }
        self.shown = Instant::now();
        if self.bar.is_hidden() {
            console::note(format_args!(
                "{} steps, {}",
                HumanCount(agent.steps()),
                self.status(agent)
            ));
        } else {
            self.bar.set_message(self.status(agent));
            self.bar.set_position(agent.steps());
        }
    }

    /// The returns, or the loss while there are none, and the speed, in words.
    pub fn status(&self, agent: &Agent) -> String {
        let training = (agent.mean_return().map(|mean| format!("return {mean:.1}")))
            .or_else(|| agent.metrics().get("train/loss").map(|loss| format!("loss {loss:.3}")))
            .unwrap_or("no episode yet".into());
        let evaluation =
            agent.eval_return().map_or(String::new(), |mean| format!(" (evaluation {mean:.1})"));
        format!(
            "{training}{evaluation}, {} steps/s",
            HumanCount(self.steps_per_second(agent) as u64)
        )
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn steps_per_second(&self, agent: &Agent) -> f64 {
        (agent.steps() - self.first_step) as f64 / self.seconds()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
