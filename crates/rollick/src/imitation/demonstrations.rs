//! Demonstrations that are known to fit an environment's spaces.

use std::ops::Range;

use rollick_env::{Batch, DType, Kind, Leaf, Space, Spaces, Values};
use rollick_state::State;

use super::table::{Array, Field, Table};
use crate::experience::ObservationCheck;

/// How far past a bound an action may be, as a share of the bound, for having been rounded.
const SLACK: f64 = 1e-6;

pub struct Demonstrations {
    pub observations: Batch,
    /// `[row][number]`, in the environment's units.
    pub actions: Vec<f32>,
    /// The rows of each episode, if the file says where they begin or end.
    pub episodes: Option<Vec<Range<usize>>>,
}

/// Where a leaf's numbers are: in an array, from a column on.
type Source<'a> = (String, &'a Leaf, &'a Array, usize);

impl Demonstrations {
    pub(super) fn new(table: &Table, spaces: &Spaces) -> Result<Self, String> {
        let observations = sources(table, &spaces.observation, Field::Observations)?;
        let actions = sources(table, &spaces.action, Field::Actions)?;
        let rows = common_rows(table, observations[0].2.rows())?;

        let mut batch = Batch::zeros(&spaces.observation, rows);
        for (values, source) in batch.leaves_mut().iter_mut().zip(&observations) {
            let size = source.1.size();
            for at in 0..rows * size {
                let number = checked(table, source, at / size, at % size, false)?;
                match values {
                    Values::Bytes(bytes) => bytes[at] = number as u8,
                    Values::Floats(floats) => floats[at] = number,
                }
            }
        }
        if let Some(masks) = table.arrays.get(&Field::Masks) {
            put_masks(table, masks, spaces, &mut batch)?;
        }

        let places = || {
            actions.iter().flat_map(|source| (0..source.1.size()).map(move |index| (source, index)))
        };
        let numbers = (0..rows).flat_map(|row| {
            places().map(move |(source, index)| checked(table, source, row, index, true))
        });
        let all = Self {
            actions: numbers.collect::<Result<_, _>>()?,
            observations: batch,
            episodes: episodes(table, rows)?,
        };
        match all.first_illegal(&spaces.action) {
            Some(row) => Err(format!("{} has an action that its mask forbids", table.place(row))),
            None => Ok(all),
        }
    }

    pub(super) fn as_arrays(&self) -> State<'_> {
        let mut state = self.observations.save();
        state.put("actions", &self.actions);
        state.put("ends", Vec::from_iter(self.episodes.iter().flatten().map(|own| own.end as u64)));
        state
    }

    fn first_illegal(&self, space: &Space) -> Option<usize> {
        let mut flags = self.observations.masks()?;
        // For each number of an action, its least value and its count of flags.
        let numbers: Vec<_> = (space.leaves("").into_iter())
            .flat_map(|(_, leaf)| {
                let groups = leaf.mask_groups();
                (0..leaf.size())
                    .map(move |index| (leaf.bounds(index).0 as f32, groups.get(index).copied()))
            })
            .collect();
        let is_illegal = |(action, &(least, count)): (&f32, &(f32, Option<usize>))| {
            count
                .and_then(|count| flags.split_off(..count))
                .is_some_and(|own| own[(action - least) as usize] == 0)
        };
        Some(self.actions.iter().zip(numbers.iter().cycle()).position(is_illegal)? / numbers.len())
    }
}

/// Either each leaf has an array of its own, or one array holds all, flat in Gymnasium's order.
fn sources<'a>(
    table: &'a Table,
    space: &'a Space,
    field: fn(String) -> Field,
) -> Result<Vec<Source<'a>>, String> {
    let (whole, flat) = (table.arrays.get(&field(String::new())), space.flat_leaves());
    let start = |index| {
        let before = flat.iter().take_while(|(own, _)| *own != index);
        before.map(|(_, leaf)| leaf.size()).sum()
    };
    let source = |(index, (path, leaf)): (usize, (String, &'a Leaf))| {
        let name = field(path.clone()).name();
        let (array, first, size) = match (table.arrays.get(&field(path)), whole) {
            (Some(own), _) => (own, 0, leaf.size()),
            (None, Some(whole)) => (whole, start(index), space.size()),
            (None, None) => return Err(format!("it has no {name}, only {:?}", table.names)),
        };

        let is_flat = array.shape.len() <= 2;
        match array.width() == size && (is_flat || array.shape[1..] == leaf.shape) {
            true => Ok((name, leaf, array, first)),
            false => Err(format!(
                "each row of its {name} has the shape {:?}, which does not fit {space}",
                &array.shape[1..]
            )),
        }
    };
    space.leaves("").into_iter().enumerate().map(source).collect()
}

fn common_rows(table: &Table, rows: usize) -> Result<usize, String> {
    match table.arrays.iter().find(|(_, array)| array.rows() != rows) {
        Some((field, array)) => Err(format!(
            "it has {rows} rows of observations but {} of {}, so {} is incomplete; give one observation for each action, without an episode's last",
            array.rows(),
            field.name(),
            table.place(rows.min(array.rows())),
        )),
        None if rows == 0 => Err("it has no rows".into()),
        None => Ok(rows),
    }
}

/// An observation's quantities may lie outside their bounds, as they may in training.
fn checked(
    table: &Table,
    (name, leaf, array, first): &Source<'_>,
    row: usize,
    index: usize,
    is_action: bool,
) -> Result<f32, String> {
    let number = array.at(row, first + index);
    let (x, (low, high)) = (f64::from(number), leaf.bounds(index));
    let is_whole_up_to = |most| (0.0..=most).contains(&x) && x.fract() == 0.0;
    let is_within = low - SLACK * low.abs() <= x && x <= high + SLACK * high.abs();

    let fits = match (&leaf.kind, leaf.dtype) {
        (_, DType::Bool) => is_whole_up_to(1.0),
        (Kind::Box { .. }, DType::Uint8) => is_whole_up_to(255.0) && (is_within || !is_action),
        (Kind::Box { .. }, _) => is_within || !is_action,
        _ => leaf.admits(index, x),
    };
    let problem = match number.is_finite() {
        true if fits => return Ok(number),
        true => format!("is outside {leaf}"),
        false => "is not a finite 32-bit float".into(),
    };
    Err(format!("{} has {name}[{index}] = {number}, which {problem}", table.place(row)))
}

fn put_masks(
    table: &Table,
    masks: &Array,
    spaces: &Spaces,
    batch: &mut Batch,
) -> Result<(), String> {
    let width = spaces.action.mask_width();
    if masks.width() != width {
        return Err(format!(
            "its action_masks have {} flags, and {} takes {width}",
            masks.width(),
            spaces.action
        ));
    }
    let positions = spaces.action.flat_mask_positions();
    for (row, flags) in batch.masks_mut(width).chunks_mut(width.max(1)).enumerate() {
        for (column, &position) in positions.iter().enumerate() {
            flags[position] = (masks.at(row, column) != 0.0).into();
        }
    }
    let fault = ObservationCheck::new(spaces).first_fault(batch, 0..batch.copies());
    fault.map_or(Ok(()), |(row, fault)| Err(format!("{} has {fault}", table.place(row))))
}

fn episodes(table: &Table, rows: usize) -> Result<Option<Vec<Range<usize>>>, String> {
    let marks: Vec<_> = table.arrays.range(Field::Episodes..).collect();
    for (field, array) in &marks {
        if array.width() != 1 {
            return Err(format!("its {} must be one number for each row", field.name()));
        }
        if let Some(row) = (0..rows).find(|&row| array.at(row, 0).is_nan()) {
            return Err(format!("{} has NaN in {}", table.place(row), field.name()));
        }
    }

    let is_start = |&row: &usize| {
        marks.iter().any(|(field, array)| match field {
            Field::Episodes => array.at(row, 0) != array.at(row - 1, 0),
            Field::Starts => array.at(row, 0) != 0.0,
            _ => array.at(row - 1, 0) != 0.0,
        })
    };
    let borders: Vec<_> = [0].into_iter().chain((1..rows).filter(is_start)).chain([rows]).collect();
    Ok((!marks.is_empty()).then(|| borders.windows(2).map(|pair| pair[0]..pair[1]).collect()))
}
