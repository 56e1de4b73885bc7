//! What a device is to compute, as flat arrays that are defined element by element in WGSL.

use std::collections::HashMap;

use crate::Column;

/// A position in [`Work::arrays`].
pub type Id = usize;

/// The arrays that some WGSL calls as `$name(index)`.
pub type Operands<'a> = &'a [(&'static str, Id)];

/// The most terms that one thread adds up. Longer sums are trees, whose shape their length decides.
const MAX_TERMS: usize = 64;

/// A buffer that a shader can bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The variables, and the constants.
    Shared,
    Table(Column),
    /// The words that the host gives with each run.
    Arguments,
    /// One word: how many times a kernel has been repeated so far.
    Round,
    Temporary(Id),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Array {
    pub source: Source,
    pub len: usize,
    pub operands: Vec<(&'static str, Id)>,
    pub phase: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// A buffer, from an element on.
    Memory(Place, usize),
    /// The body of a function from the index `i` to that element.
    Formula(String, Cost),
    Kernel(Kernel),
    /// WGSL with its own entry point, which writes to `$out[…]` and reads each operand many times.
    Shader {
        text: String,
        workgroups: usize,
    },
}

/// What a formula costs, which decides whether its readers compute it for themselves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cost {
    /// It picks one element, and seldom the same twice.
    Move,
    /// It picks one element, and each many times.
    Repeat,
    Arithmetic,
    Loop,
}

/// Statements for the thread `i`, which write to `$out[…]` themselves.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub body: String,
    pub threads: usize,
    pub rounds: usize,
    /// Without one, it writes its own array.
    pub target: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Once,
    ForEachBlock,
}

pub struct Work {
    /// Each after its operands, with the name under which it is timed.
    pub arrays: Vec<(Array, &'static str)>,
    pub phases: Vec<Phase>,
    /// The name for the arrays that are added next.
    pub label: &'static str,
    known: HashMap<Array, Id>,
}

impl Work {
    pub fn new(label: &'static str) -> Self {
        Self { arrays: Vec::new(), phases: vec![Phase::Once], label, known: HashMap::new() }
    }

    pub fn array(&self, id: Id) -> &Array {
        &self.arrays[id].0
    }

    pub fn len(&self, id: Id) -> usize {
        self.array(id).len
    }

    pub fn memory(&mut self, place: Place, start: usize, len: usize) -> Id {
        self.push(Source::Memory(place, start), len, &[])
    }

    pub fn formula(&mut self, len: usize, cost: Cost, operands: Operands, body: String) -> Id {
        self.push(Source::Formula(body, cost), len, operands)
    }

    /// Element `i` is element `index` of `x`.
    pub fn pick(&mut self, len: usize, cost: Cost, x: Id, index: String) -> Id {
        self.formula(len, cost, &[("x", x)], format!("return $x({index});"))
    }

    /// An expression in the operands' elements, which it names plainly.
    pub fn map(&mut self, operands: Operands, expression: &str) -> Id {
        let read = |(name, _): &(&str, Id)| format!("let {name} = ${name}(i); ");
        let body = format!("{}return {expression};", operands.iter().map(read).collect::<String>());
        self.formula(self.len(operands[0].1), Cost::Arithmetic, operands, body)
    }

    /// `[…, inner]` to `[…, len, inner]`.
    pub fn expand(&mut self, x: Id, len: usize, inner: usize) -> Id {
        let index = format!("i / {} * {inner} + i % {inner}", len * inner);
        self.pick(self.len(x) * len, Cost::Repeat, x, index)
    }

    /// `[…, len, inner]` to `[…, inner]`.
    pub fn sum(&mut self, x: Id, len: usize, inner: usize) -> Id {
        if len == 1 {
            return x;
        }
        let parts = len.div_ceil(MAX_TERMS);
        let sizes = constants([("len", len), ("inner", inner), ("parts", parts)]);
        let body = sizes + include_str!("shaders/sum.wgsl");
        let partial = self.formula(self.len(x) / len * parts, Cost::Loop, &[("x", x)], body);
        self.sum(partial, parts, inner)
    }

    pub fn kernel(&mut self, kernel: Kernel, len: usize, operands: Operands) -> Id {
        self.push(Source::Kernel(kernel), len, operands)
    }

    /// Runs `body` once on each of some threads, to change `target`.
    pub fn change(&mut self, target: Place, threads: usize, operands: Operands, body: String) {
        self.kernel(Kernel { body, threads, rounds: 1, target: Some(target) }, 0, operands);
    }

    pub fn push(&mut self, source: Source, len: usize, operands: Operands) -> Id {
        let phase = self.phases.len() - 1;
        let array = Array { source, len, operands: operands.to_vec(), phase };
        *self.known.entry(array).or_insert_with_key(|array| {
            self.arrays.push((array.clone(), self.label));
            self.arrays.len() - 1
        })
    }
}

/// WGSL that names some whole numbers.
pub fn constants<const N: usize>(numbers: [(&str, usize); N]) -> String {
    numbers.map(|(name, number)| format!("const {name} = {number}u;\n")).concat()
}
