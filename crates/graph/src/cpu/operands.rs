//! One block of rows, and where its instructions find their operands.

use pulp::Simd;

use super::batch::Tiles;
use super::kernels::linear::Matrix;
use super::kernels::{Kept, Lines, Vectors};
use super::memory::Table;
use super::packed::PackedWeights;
use super::plan::{Instruction, Place};
use crate::Column;

pub struct Block<'a, S: Simd> {
    pub simd: S,
    pub shared: &'a [f32],
    pub packed: &'a PackedWeights,
    pub tables: &'a [Table],
    pub kept: &'a [Kept],
    pub tiles: Tiles<'a, S>,
    pub arena: Vectors<'a, S>,
    /// Whether the whole batch has few rows, so that the weights have been packed for that.
    pub has_few_rows: bool,
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    pub fn vectors(&self, place: &Place) -> Vectors<'a, S> {
        let tiles = self.tiles.count();
        &self.arena[place.start * tiles..][..place.shape.size() * tiles]
    }

    /// A value as lines along its last axis.
    #[inline(always)]
    pub fn lines(&self, place: &Place) -> Lines<'a, S> {
        let (count, width) = (place.lines * self.tiles.count(), place.shape.width());
        Lines { vectors: self.vectors(place), count, width, stride: width }
    }

    /// A value with a line for each tile.
    pub fn by_tile(&self, place: &Place) -> Lines<'a, S> {
        Lines::new(self.vectors(place), place.shape.size())
    }

    /// Where a column lies, if it is one that the plan has added.
    pub fn kept(&self, column: &Column) -> Option<&'a Kept> {
        column.id.checked_sub(self.tables.len()).map(|index| &self.kept[index])
    }

    pub fn matrix(&self, place: &Place) -> Matrix<'a> {
        Matrix { values: &self.shared[place.range()], width: place.shape.width() }
    }

    /// The shared operand at this position, if the instruction has so many.
    pub fn bias(&self, instruction: &Instruction, position: usize) -> Option<&'a [f32]> {
        instruction.inputs.get(position).map(|place| &self.shared[place.range()])
    }

    pub fn workspace(&self, instruction: &Instruction) -> Vectors<'a, S> {
        instruction.workspace.as_ref().map_or(&[], |place| self.vectors(place))
    }
}
