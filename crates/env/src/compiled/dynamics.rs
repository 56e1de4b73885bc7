//! Calls compiled code on blocks of state that the engine owns.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use rollick_state::Random;

use super::generator::Generator;
use super::layout::Layout;
use crate::dynamics::{Arrays, Dynamics};
use crate::{EnvError, Frame, Observation, Outcome, Spaces};

/// It gives a state the alignment that `rollick.h` promises.
type Word = u128;

pub type Reset = unsafe extern "C" fn(*mut c_void, &mut Generator<'_>) -> *const c_char;
pub type Step = unsafe extern "C" fn(
    *mut c_void,
    *const f32,
    &mut Generator<'_>,
    &mut f64,
    &mut u8,
) -> *const c_char;

/// The two functions of `rollick.h`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Functions {
    pub reset: Reset,
    pub step: Step,
}

/// What keeps the [`Functions`] in memory, and does the things that need not be fast.
pub trait Code: Send + Sync {
    /// A picture of a state, if it has one.
    fn draw(&self, state: &[u8]) -> Result<Option<Frame>, EnvError>;

    /// The error for a message that a function returned, with the copy and the step as its `place`.
    fn error(&self, message: &str, place: &str) -> EnvError {
        format!("{message}, {place}").into()
    }
}

/// The rules of an environment, in machine code.
#[derive(Clone)]
pub struct Compiled {
    layout: Layout,
    mask: Option<Range<usize>>,
    action_size: usize,
    functions: Functions,
    code: Arc<dyn Code>,
    /// The steps after which an episode is truncated, unless a run sets another limit.
    pub time_limit: Option<u64>,
}

impl Compiled {
    /// Checks the layout, and says what is wrong with it.
    ///
    /// # Safety
    ///
    /// While `code` lives, the functions must keep to `rollick.h` for this layout.
    pub unsafe fn new(
        layout: Layout,
        functions: Functions,
        code: Arc<dyn Code>,
    ) -> Result<Self, String> {
        layout.validate()?;
        let mask = layout.mask.map(|start| start..start + layout.spaces.action.mask_width());
        Ok(Self {
            action_size: layout.spaces.action.size(),
            layout,
            mask,
            functions,
            code,
            time_limit: None,
        })
    }

    /// Where things lie in a state.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The state as a function is given it, with every action allowed.
    fn prepare(&self, state: &mut [Word]) -> *mut c_void {
        assert_eq!(state.len(), self.words());
        if let Some(mask) = self.mask.clone() {
            cast_slice_mut::<_, u8>(state)[mask].fill(1);
        }
        state.as_mut_ptr().cast()
    }
}

impl Dynamics for Compiled {
    type Word = Word;

    fn spaces(&self) -> Spaces {
        self.layout.spaces.clone()
    }

    fn words(&self) -> usize {
        self.layout.state_size.div_ceil(size_of::<Word>())
    }

    fn start(&self, state: &mut [Word], random: &mut Random) -> Result<(), String> {
        state.fill(0);
        let state = self.prepare(state);
        // SAFETY: the state has the layout's size, and `new` was promised the rest.
        unsafe { to_result((self.functions.reset)(state, &mut Generator::new(random))) }
    }

    fn step(&self, arrays: Arrays<'_, Word>) -> Result<(), (usize, String)> {
        let Arrays { states, actions, streams, rewards, outcomes } = arrays;
        let width = self.action_size;
        for (copy, state) in states.chunks_exact_mut(self.words()).enumerate() {
            let (state, action) = (self.prepare(state), actions[copy * width..][..width].as_ptr());
            let random = &mut Generator::new(&mut streams[copy]);
            let (mut reward, mut terminated) = (0.0, 0);

            // SAFETY: the state and the action have the layout's sizes, and `new` was promised the rest.
            let result = unsafe {
                to_result((self.functions.step)(
                    state,
                    action,
                    random,
                    &mut reward,
                    &mut terminated,
                ))
            };
            result.map_err(|message| (copy, message))?;
            (rewards[copy], outcomes[copy]) = (reward, Outcome::terminated_if(terminated != 0));
        }
        Ok(())
    }

    fn observe(&self, state: &[Word], mut observation: Observation<'_>) {
        let state: &[u8] = cast_slice(state);
        for (leaf, &offset) in observation.leaves().zip(&self.layout.observation) {
            leaf.copy_from_slice(&state[offset..][..leaf.len()]);
        }
        if let Some(mask) = self.mask.clone() {
            observation.mask(mask.len()).copy_from_slice(&state[mask]);
        }
    }

    fn report(&self, state: &[Word], report: &mut dyn FnMut(&str, f64)) {
        for (name, offset) in &self.layout.values {
            report(name, pod_read_unaligned(&cast_slice(state)[*offset..][..size_of::<f64>()]));
        }
    }

    fn draw(&self, state: &[Word]) -> Result<Option<Frame>, EnvError> {
        self.code.draw(&cast_slice(state)[..self.layout.state_size])
    }

    fn error(&self, message: &str, place: &str) -> EnvError {
        self.code.error(message, place)
    }
}

/// # Safety
///
/// `message` must be null, or a C string.
unsafe fn to_result(message: *const c_char) -> Result<(), String> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned())
}
