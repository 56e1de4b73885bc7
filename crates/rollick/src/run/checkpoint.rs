//! Saving a run, and taking it up again.

use std::path::Path;
use std::time::{Duration, Instant};

use rollick_state::{State, StateError, write_atomically};

use super::agent::Scores;
use super::changes::{SHAPE_THE_LEARNING, ensure_state_fits, ensure_unchanged};
use super::claim::Claim;
use super::folder::{self, CHECKPOINT, CONFIG, POLICY, RunFolder, TIMINGS, TRACE};
use super::hardware::ensure_working;
use super::{Agent, Design, REPLAY, Saved, variables};
use crate::config::{Device, check};
use crate::{Config, Environments, Error, Result, Settings};

/// Training gets this many times as long as the last save took, so saving is at most 5% of a run.
const TRAINING_PER_SAVING: u32 = 19;

/// When the last checkpoint was finished, and what it cost.
pub struct CheckpointTimer {
    finished: Instant,
    cost: Duration,
}

impl Default for CheckpointTimer {
    fn default() -> Self {
        Self { finished: Instant::now(), cost: Duration::ZERO }
    }
}

impl CheckpointTimer {
    pub fn is_due(&self, every_seconds: f64) -> bool {
        let elapsed = self.finished.elapsed();
        elapsed.as_secs_f64() >= every_seconds && elapsed >= TRAINING_PER_SAVING * self.cost
    }
}

impl Agent {
    /// Starts recording to a folder that holds no run yet.
    pub fn record_to(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        // The checkpoint comes first, so that a folder with any of a run's files can be resumed.
        let claim = folder::claim_vacant(folder.as_ref())?;
        self.scores.best = f64::NAN;
        self.write_checkpoint(&claim.path)?;
        self.attach(claim)
    }

    /// Goes on recording in the folder from whose checkpoint this agent was just restored.
    pub fn continue_in(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        // Saving at once keeps the checkpoint and `config.toml` alike if settings were changed.
        self.attach(Claim::new(folder.as_ref())?)?;
        self.checkpoint()
    }

    /// Continues the run in `folder` from its checkpoint, with `changes` laid over its
    /// `config.toml`. Only settings that leave learning alone may differ from the checkpoint's.
    ///
    /// ```
    /// # use rollick::{Agent, NativeEnvironments, Settings};
    /// # let folder = tempfile::tempdir().unwrap();
    /// let settings = Settings::from_toml("steps = 4096\nenv.id = 'CartPole-v1'", "ppo.toml")?;
    /// let mut agent = Agent::new(settings.resolve()?, &mut NativeEnvironments)?;
    /// agent.record_to(&folder)?;
    /// agent.update()?;
    /// agent.checkpoint()?;
    /// drop(agent);
    ///
    /// let mut agent = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments)?;
    /// assert_eq!(agent.steps(), 2048);
    /// agent.train()?;
    /// # Ok::<(), rollick::Error>(())
    /// ```
    pub fn resume(
        folder: impl AsRef<Path>,
        changes: Settings,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let folder = folder.as_ref();
        if !folder.join(CHECKPOINT).is_file() {
            return Err(Error::unreadable(
                folder,
                format_args!("it is not a run folder with a {CHECKPOINT}"),
            ));
        }

        let claim = Claim::new(folder)?;
        let saved = Saved::checkpoint_at(folder)?;
        let (stored, file) = (saved.config()?, folder.join(CONFIG));
        let mut settings =
            if file.exists() { Settings::from_file(&file)? } else { Settings::from(&stored) };
        let named = changes.keys();
        settings.merge(changes);

        let config = settings.resolve()?;
        config.ensure_safe_to_load(|key| named.iter().any(|own| own == key))?;
        let unchanged = ensure_unchanged(&stored, &config, SHAPE_THE_LEARNING, "when resuming");
        unchanged.map_err(|error| settings.locate(error))?;
        let taken = saved.steps()?;
        let problem = format_args!("is the run's total, and it has already taken {taken}");
        check::that(config.steps >= stored.steps.min(taken), "steps", problem)?;

        let mut agent = Self::restore(&saved, config, environments)?;
        agent.attach(claim)?;
        Ok(agent)
    }

    /// Takes up a checkpoint under `config`, without a run folder.
    ///
    /// With the checkpoint's own config, training continues bit for bit. Under another seed or
    /// environment it keeps what was learned, and starts new episodes.
    pub fn restore(
        saved: &Saved,
        config: Config,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let stored = saved.config()?;
        ensure_unchanged(&stored, &config, &["algo.name"], "for a trained agent")?;
        let design = Design::declare(config, environments)?;
        let (ours, theirs) = (&saved.spec().spaces, &design.network.senses().spaces);
        if !ours.suit(theirs) {
            return Err(
                saved.fault(format_args!("it is for {ours}, but the environment has {theirs}"))
            );
        }
        let has_replay = !saved.state().child("learner").child(REPLAY).is_empty();
        ensure_state_fits(&stored, &design.config, has_replay)?;

        let mut agent = Self::allocate(design, environments)?;
        agent.policy.design.spec.has_met_masks =
            saved.spec().has_met_masks && agent.config.env.action_masks;
        agent.load_state(&saved.state(), &stored).map_err(|error| saved.fault(error))?;
        Ok(agent)
    }

    /// Brings the run folder's checkpoint and policy up to date, if there is a run folder.
    pub fn checkpoint(&mut self) -> Result<()> {
        let Some(folder) = &mut self.folder else { return Ok(()) };
        let (started, path) = (Instant::now(), folder.path().to_owned());
        folder.reclaim()?;
        folder.sync()?;
        self.write_checkpoint(&path)?;
        self.write_diagnostics(&path)?;
        self.timer = CheckpointTimer { finished: Instant::now(), cost: started.elapsed() };
        Ok(())
    }

    /// Lets another process take up the run folder. If none does, this agent can carry on in it.
    #[doc(hidden)]
    pub fn release_folder(&mut self) -> Result<()> {
        self.folder.as_mut().map_or(Ok(()), RunFolder::release)
    }

    /// Writes a checkpoint: all that continuing needs.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), self.learner.save())
    }

    /// Like [`Agent::save`], but any replay is left out. Training on then starts by refilling it.
    pub fn save_without_replay(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut learner = self.learner.save();
        learner.remove_child(REPLAY);
        self.save_with(path.as_ref(), learner)
    }

    fn save_with(&self, path: &Path, learner: State<'_>) -> Result<()> {
        let mut state = variables::save(&self.blueprint, &*self.executor);
        ensure_working(&*self.executor)?;
        state.put_child("learner", learner);
        state.put_child("collector", self.collector.save()?);
        state.put_one("eval.latest", self.scores.latest);
        state.put_one("eval.best", self.scores.best);

        // A checkpoint opens on any machine.
        let config = Config { threads: None, device: Device::Cpu, ..self.config.clone() };
        Saved::write(path, &self.policy.design.spec, Some(&config), &state)
    }

    fn write_checkpoint(&mut self, folder: &Path) -> Result<()> {
        self.save(folder.join(CHECKPOINT))?;
        self.refresh_policy()?;
        self.policy.save(folder.join(POLICY))
    }

    fn write_diagnostics(&self, folder: &Path) -> Result<()> {
        let files = [(TIMINGS, self.timings()), (TRACE, self.collector.timeline.trace())];
        files.into_iter().filter_map(|(name, text)| Some((folder.join(name), text?))).try_for_each(
            |(path, text)| write_atomically(&path, text.as_bytes()).map_err(Error::writing(&path)),
        )
    }

    fn attach(&mut self, claim: Claim) -> Result<()> {
        self.folder = Some(RunFolder::open(claim, &self.config, self.steps())?);
        self.collector.episodes.unlogged = self.config.log.episodes.then(Vec::new);
        Ok(())
    }

    fn load_state(&mut self, state: &State<'_>, stored: &Config) -> Result<(), StateError> {
        let (learner, collector) = (state.child("learner"), state.child("collector"));
        variables::restore(&self.blueprint, &mut *self.executor, state)?;
        self.learner.restore(&learner)?;
        self.collector.restore(&collector)?;

        if stored.seed == self.config.seed {
            self.learner.restore_streams(&learner)?;
        }
        if stored.seed == self.config.seed
            && stored.env.without_plumbing() == self.config.env.without_plumbing()
        {
            self.collector.restore_open_episodes(&collector)?;
            self.scores =
                Scores { latest: state.get_one("eval.latest")?, best: state.get_one("eval.best")? };
        }
        Ok(())
    }
}
