//! Who gives the advice: a saved policy, or a function.

use rollick_env::{Batch, Outcome, Spaces, View};

use crate::learning::Checksum;
use crate::policy::{Memory, Policy};
use crate::{Error, Result};

/// What stands for a teacher that the program supplies.
const FUNCTION: &str = "function";

/// From one of the environment's own observations to an action, in the environment's units.
pub type TeacherFunction = Box<dyn FnMut(View<'_>) -> Result<f32> + Send>;

pub struct Teacher {
    /// What a policy remembers of each copy's episode.
    pub memory: Memory,
    pub checksum: Checksum,
    name: String,
    /// Whether the student's environment is asked for its masks.
    uses_masks: bool,
    spaces: Spaces,
    /// It is found when it is first needed, so that a saved student opens without it.
    source: Option<Source>,
    /// The newest frame of each copy, and a policy's answers for them once it has given any.
    frames: Batch,
    answers: Vec<f32>,
}

enum Source {
    Policy(Box<Policy>),
    Function(TeacherFunction),
}

impl Teacher {
    pub fn new(name: &str, spaces: &Spaces, uses_masks: bool) -> Self {
        Self {
            memory: Memory::default(),
            checksum: Checksum::default(),
            name: name.to_owned(),
            uses_masks,
            spaces: spaces.clone(),
            source: None,
            frames: Batch::default(),
            answers: Vec::new(),
        }
    }

    pub fn supply(&mut self, function: TeacherFunction) -> Result<()> {
        if self.name != FUNCTION {
            let problem =
                format!("must be {FUNCTION:?} for a function to teach, not {:?}", self.name);
            return Err(Error::setting("advice.teacher", problem));
        }
        self.source = Some(Source::Function(function));
        Ok(())
    }

    /// Loads a teacher that is a file, and checks that it suits the student.
    pub fn load(&mut self) -> Result<()> {
        if self.source.is_some() || self.name == FUNCTION {
            return Ok(());
        }
        let refusal = |problem: String| Error::setting("advice.teacher", problem);
        let policy =
            Policy::load(&self.name).map_err(|error| refusal(format!("is unusable: {error}")))?;
        if !policy.spaces().suit(&self.spaces) {
            return Err(refusal(format!(
                "is for {}, but the student has {}",
                policy.spaces(),
                self.spaces
            )));
        }
        self.checksum.confirm("advice.teacher", &self.name, &policy.arrays())?;
        self.source = Some(Source::Policy(Box::new(policy)));
        Ok(())
    }

    /// Shows it the student's stacked observations. One with a memory must see every step.
    pub fn watch(&mut self, stacks: &Batch) -> Result<()> {
        self.load()?;
        let Some(source) = &self.source else {
            let problem =
                "is a function, and functions are never stored; pass it again to rollick.load";
            return Err(Error::setting("advice.teacher", problem));
        };

        self.frames.fit(&self.spaces.observation, stacks.copies());
        self.frames.take_newest_frames(stacks);
        self.answers.clear();
        if let Source::Policy(policy) = source
            && !(self.uses_masks && policy.needs_masks_on_reset())
        {
            policy.allow_all_unless_masked(&mut self.frames);
        }
        match source {
            Source::Policy(policy) if policy.design.act.memory.is_some() => {
                self.advise(0).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The action for what a copy was last seen to observe.
    pub fn advise(&mut self, copy: usize) -> Result<f32> {
        let action = match self.source.as_mut().expect("a teacher watches first") {
            Source::Function(function) => function(self.frames.view(copy))?,
            Source::Policy(policy) => {
                if self.answers.is_empty() {
                    self.answers.extend(policy.act(&self.frames, &mut self.memory)?);
                }
                self.answers[copy]
            }
        };
        self.check(copy, action).map(|()| action)
    }

    pub fn forget_ended(&mut self, outcomes: &[Outcome]) {
        for (copy, _) in outcomes.iter().enumerate().filter(|(_, it)| **it != Outcome::Continued) {
            self.memory.forget(copy, outcomes.len());
        }
    }

    fn check(&self, copy: usize, action: f32) -> Result<()> {
        let space = &self.spaces.action;
        let is_legal = |masks: &[u8]| {
            let first = space.leaves("")[0].1.bounds(0).0 as f32;
            masks[copy * space.mask_width() + (action - first) as usize] != 0
        };
        let fault = match space.admits(&[action]) {
            false => format!("is outside {space}"),
            true if self.frames.masks().is_none_or(is_legal) => return Ok(()),
            true => "its action mask forbids".into(),
        };
        Err(Error::Training(format!(
            "advice.teacher gave copy {copy} the action {action}, which {fault}"
        )))
    }
}
