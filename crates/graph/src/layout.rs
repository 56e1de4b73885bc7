//! Where each variable lies.

use std::ops::Range;

use crate::{Blueprint, Group, Shape, Variable};

/// The place of every variable in one buffer. A group is contiguous, and its padding stays zero.
pub struct Layout {
    starts: Vec<usize>,
    /// Each group's floats, and the shapes of its variables.
    groups: Vec<(Range<usize>, Vec<Shape>)>,
    pub len: usize,
}

impl Layout {
    /// Each variable starts at a multiple of `alignment` floats.
    pub fn new(blueprint: &Blueprint, alignment: usize) -> Self {
        let mut layout =
            Self { starts: vec![0; blueprint.variable_count], groups: Vec::new(), len: 0 };
        for group in &blueprint.groups {
            let start = layout.len;
            for (_, variable) in &group.members {
                layout.starts[variable.id] = layout.len;
                layout.len += variable.shape.size().next_multiple_of(alignment);
            }
            let shapes = group.members.iter().map(|(_, variable)| variable.shape);
            layout.groups.push((start..layout.len, shapes.collect()));
        }
        layout
    }

    pub fn range(&self, variable: Variable) -> Range<usize> {
        let start = self.starts[variable.id];
        start..start + variable.shape.size()
    }

    pub fn group(&self, group: Group) -> Range<usize> {
        self.groups[group.0].0.clone()
    }

    pub fn have_same_shapes(&self, a: Group, b: Group) -> bool {
        self.groups[a.0].1 == self.groups[b.0].1
    }
}
