//! Loads a shared library that defines `rollick_environment`.

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::path::{self, Path};
use std::slice;
use std::sync::Arc;

use super::dynamics::{Code, Compiled, Functions, Reset, Step};
use super::layout::Layout;
use crate::space::MAX_CHOICES;
use crate::{DType, EnvError, Frame, Kind, Leaf, Space, Spaces};

const INTERFACE: u32 = 1;
const MAX_ENTRIES: usize = 1_024;
const MAX_SIDE: usize = 4_096;

/// `rollick_env`
#[repr(C)]
#[derive(Clone, Copy)]
struct Definition {
    interface_version: u32,
    state_size: usize,
    max_episode_steps: u64,
    observations: List<Array>,
    actions: List<Array>,
    values: List<Value>,
    has_mask: u8,
    mask_offset: usize,
    reset: Option<Reset>,
    step: Option<Step>,
    picture: Picture,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct List<T>(*const T, usize);

/// `rollick_array`
#[repr(C)]
#[derive(Clone, Copy)]
struct Array {
    name: Name,
    kind: u32,
    shape: [usize; 4],
    low: f64,
    high: f64,
    offset: usize,
}

/// `rollick_value`
#[repr(C)]
#[derive(Clone, Copy)]
struct Value {
    name: Name,
    offset: usize,
}

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Name(*const c_char);

#[repr(C)]
#[derive(Clone, Copy)]
struct Picture {
    draw: Option<unsafe extern "C" fn(*const c_void, *mut u8)>,
    width: usize,
    height: usize,
    frames_per_second: f64,
}

struct Library {
    picture: Picture,
    _loaded: libloading::Library,
}

/// Whether an environment's id is the name of a shared library, in any letter case.
pub fn is_library(id: &str) -> bool {
    let extension = Path::new(id).extension().unwrap_or_default();
    ["so", "dylib", "dll"].iter().any(|own| extension.eq_ignore_ascii_case(own))
}

impl Compiled {
    /// Loads a library, which runs its code. Like any program, it is trusted to keep to its header.
    pub fn load(file: &Path) -> Result<Self, String> {
        Self::open(file).map_err(|cause| {
            format!("{} is no environment as rollick.h describes one: {cause}", file.display())
        })
    }

    fn open(file: &Path) -> Result<Self, Box<dyn Error>> {
        // Given a bare name, the system would search its own folders and not this one.
        let file = path::absolute(file)?;
        // SAFETY: `rollick.h` gives the symbol this type. The version is first in every form of it.
        let (loaded, definition) = unsafe {
            let loaded = libloading::Library::new(file)?;
            let definition = *loaded.get::<*const Definition>(b"rollick_environment")?;
            match *definition.cast::<u32>() {
                INTERFACE => (loaded, *definition),
                other => Err(format!("its interface_version is {other}, not {INTERFACE}"))?,
            }
        };

        let (reset, step) =
            definition.reset.zip(definition.step).ok_or("it lacks reset or step")?;
        let Picture { draw, width, height, .. } = definition.picture;
        if draw.is_some() && ![width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            Err(format!("its picture's width and height must be from 1 to {MAX_SIDE}"))?;
        }

        let layout = definition.layout()?;
        let code = Arc::new(Library { picture: definition.picture, _loaded: loaded });
        // SAFETY: the library keeps to `rollick.h`, and `code` keeps it loaded.
        let mut compiled = unsafe { Self::new(layout, Functions { reset, step }, code) }?;
        compiled.time_limit = Some(definition.max_episode_steps).filter(|&steps| steps > 0);
        Ok(compiled)
    }
}

impl Definition {
    fn layout(&self) -> Result<Layout, String> {
        let (observations, actions) = (self.observations.entries()?, self.actions.entries()?);
        let named = |value: &Value| Some((value.name.text()?, value.offset));
        let values = self.values.entries()?.iter().map(named).collect::<Option<_>>();
        Ok(Layout {
            spaces: Spaces {
                observation: space(observations, "observations")?,
                action: space(actions, "actions")?,
            },
            state_size: self.state_size,
            observation: observations.iter().map(|array| array.offset).collect(),
            mask: (self.has_mask != 0).then_some(self.mask_offset),
            values: values.ok_or("each of its values needs a name")?,
        })
    }
}

impl<T> List<T> {
    fn entries(&self) -> Result<&[T], String> {
        match *self {
            Self(_, 0) => Ok(&[]),
            Self(first, count @ ..=MAX_ENTRIES) if !first.is_null() => {
                // SAFETY: `rollick.h` has a count beside each list, and the library is still loaded.
                Ok(unsafe { slice::from_raw_parts(first, count) })
            }
            Self(_, count) => {
                Err(format!("a list of {count} entries is NULL, or longer than {MAX_ENTRIES}"))
            }
        }
    }
}

impl Name {
    fn text(self) -> Option<String> {
        // SAFETY: `rollick.h` makes it a C string, and the library is still loaded.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into())
    }
}

impl Array {
    fn leaf(&self) -> Result<Space, String> {
        let Self { low, high, .. } = *self;
        let shape: Vec<_> = self.shape.into_iter().take_while(|&length| length > 0).collect();
        let size = shape.iter().fold(1, |size: usize, &length| size.saturating_mul(length));
        if low.partial_cmp(&high).is_none_or(|order| order.is_ge()) {
            return Err(format!("an array's low, {low}, must be below its high, {high}"));
        }

        let quantities = Kind::Box { low: vec![low], high: vec![high] };
        let (dtype, kind) = match self.kind {
            0 => (DType::Float32, quantities),
            1 => (DType::Uint8, quantities),
            2 if size <= MAX_CHOICES && low.fract() == 0.0 && high.fract() == 0.0 => {
                let (count, start) = ((high - low + 1.0) as usize, low as i64);
                (
                    DType::Int64,
                    Kind::Choice { counts: vec![count; size], starts: vec![start; size] },
                )
            }
            2 => Err(format!("choices need whole bounds, and at most {MAX_CHOICES} numbers"))?,
            other => Err(format!("an array's kind is {other}, which rollick.h does not have"))?,
        };
        Ok(Space::Leaf(Leaf { dtype, shape, kind }))
    }
}

fn space(arrays: &[Array], field: &str) -> Result<Space, String> {
    let names: Option<Vec<_>> = arrays.iter().map(|array| array.name.text()).collect();
    match (arrays, names) {
        ([whole], None) => whole.leaf(),
        ([_, ..], Some(names)) if names.is_sorted_by(|a, b| a < b) => {
            let parts = names.into_iter().zip(arrays).map(|(name, own)| Ok((name, own.leaf()?)));
            parts.collect::<Result<_, _>>().map(Space::Dict)
        }
        _ => Err(format!("its {field} must be one array, or named ones in alphabetical order")),
    }
}

impl Code for Library {
    fn draw(&self, state: &[u8]) -> Result<Option<Frame>, EnvError> {
        let Picture { draw, width, height, frames_per_second } = self.picture;
        Ok(draw.map(|draw| {
            let mut pixels = vec![[0; 3]; width * height];
            // SAFETY: the state and the pixels have the sizes that the library declared.
            unsafe { draw(state.as_ptr().cast(), pixels.as_mut_ptr().cast()) };
            let rate = if frames_per_second > 0.0 { frames_per_second } else { 30.0 };
            Frame { width, pixels, seconds: 1.0 / rate }
        }))
    }
}
