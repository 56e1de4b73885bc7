//! Decides which arrays get a buffer, and lists the launches that fill them.

use std::collections::{HashMap, HashSet};

use super::device::Shader;
use super::shader::Listing;
use super::work::{Cost, Id, Phase, Place, Product, Source, Work};

/// What WebGPU promises that one shader can bind.
const MAX_BINDINGS: usize = 8;
/// The calls of formulas that an array may make, counted as if inlined, and still be left to its
/// readers. Without a bound, a few dozen nodes can make a shader exponentially long.
const MAX_INLINED: usize = 1024;

pub struct Plan {
    pub phases: Vec<(Phase, Vec<Step>)>,
}

pub struct Step {
    pub launch: Launch,
    pub label: &'static str,
    /// The temporary that it writes, with its length.
    pub fills: Option<(Id, usize)>,
    /// The temporaries that nothing reads after it.
    pub frees: Vec<Id>,
}

pub enum Launch {
    Shader {
        shader: Shader,
        places: Vec<Place>,
        threads: usize,
        rounds: usize,
    },
    /// The operands and the result, each with the float at which it starts.
    Product(Product, Box<[(Place, usize); 3]>),
}

impl Plan {
    pub fn of(work: &Work) -> Self {
        let mut stored = worth_storing(work);
        limit_inlining(work, &mut stored);
        while let Some(id) = (0..stored.len()).find(|&id| binds_too_much(work, &stored, id)) {
            work.array(id).operands.iter().for_each(|&(_, id)| store(work, &mut stored, id));
        }

        let ids = || (0..stored.len()).filter(|&id| stored[id]);
        let steps: Vec<_> = ids().map(|id| (id, Step::of(work, &stored, id))).collect();
        let uses = steps.iter().flat_map(|(id, step)| step.temporaries().map(|used| (used, *id)));
        let last_user: HashMap<Id, Id> = uses.collect();

        let mut phases: Vec<_> = work.phases.iter().map(|&phase| (phase, Vec::new())).collect();
        for (id, mut step) in steps {
            // What crosses phases is read or added to by every block, and lasts until the end.
            let phase = work.array(id).phase;
            let ends_here = |used: &Id| last_user[used] == id && work.array(*used).phase == phase;
            step.frees = step.temporaries().filter(ends_here).collect();
            phases[phase].1.push(step);
        }
        Self { phases }
    }
}

impl Step {
    fn of(work: &Work, stored: &[bool], id: Id) -> Self {
        let (array, label) = &work.arrays[id];
        let shader = |threads, rounds| {
            let Listing { text, places } = Listing::of(work, stored, id);
            Launch::Shader { shader: Shader::new(text), places, threads, rounds }
        };
        let locate = |id: Id| match work.array(id).source {
            Source::Memory(place, start) => (place, start),
            _ => (Place::Temporary(id), 0),
        };

        let launch = match &array.source {
            &Source::Product(product) => {
                let arrays = [array.operands[0].1, array.operands[1].1, id];
                Launch::Product(product, Box::new(arrays.map(locate)))
            }
            Source::Kernel(kernel) => shader(kernel.threads, kernel.rounds),
            _ => shader(array.len, 1),
        };
        Self { launch, label, fills: (array.len > 0).then_some((id, array.len)), frees: Vec::new() }
    }

    fn temporaries(&self) -> impl Iterator<Item = Id> + use<> {
        let places = match &self.launch {
            Launch::Shader { places, .. } => places.clone(),
            Launch::Product(_, arrays) => arrays.map(|(place, _)| place).to_vec(),
        };
        places.into_iter().filter_map(|place| match place {
            Place::Temporary(id) => Some(id),
            _ => None,
        })
    }
}

/// A formula is left to its readers unless that would repeat arithmetic, or nest two loops.
fn worth_storing(work: &Work) -> Vec<bool> {
    const MANY: usize = 2;
    let count = work.arrays.len();
    let (mut stored, mut reads, mut is_in_loop) =
        (vec![false; count], vec![0; count], vec![false; count]);

    for (id, (array, _)) in work.arrays.iter().enumerate().rev() {
        stored[id] |= match array.source {
            Source::Memory(..) | Source::Formula(_, Cost::Move | Cost::Repeat) => false,
            Source::Formula(_, Cost::Arithmetic) => reads[id] > 1,
            Source::Formula(_, Cost::Loop) => reads[id] > 1 || is_in_loop[id],
            Source::Kernel(_) | Source::Product(_) => true,
        };

        let passed_on = match &array.source {
            Source::Formula(_, Cost::Repeat) => MANY,
            Source::Kernel(kernel) if kernel.rounds > 1 => MANY,
            _ if stored[id] => 1,
            _ => reads[id].min(MANY),
        };
        let loops = matches!(array.source, Source::Formula(_, Cost::Loop));
        for &(_, operand) in &array.operands {
            reads[operand] += passed_on;
            is_in_loop[operand] |= loops || (is_in_loop[id] && !stored[id]);
            if matches!(array.source, Source::Product(_)) {
                store(work, &mut stored, operand);
            }
        }
    }
    stored
}

fn limit_inlining(work: &Work, stored: &mut [bool]) {
    let mut calls = vec![0; stored.len()];
    for (id, (array, _)) in work.arrays.iter().enumerate() {
        let inlined = array.operands.iter().filter(|&&(_, operand)| !stored[operand]);
        calls[id] = 1 + inlined.map(|&(_, operand)| calls[operand]).sum::<usize>();
        stored[id] |= calls[id] > MAX_INLINED;
    }
}

fn store(work: &Work, stored: &mut [bool], id: Id) {
    stored[id] = !matches!(work.array(id).source, Source::Memory(..));
}

/// Whether the arrays that `id` reads leave no binding for a result.
fn binds_too_much(work: &Work, stored: &[bool], id: Id) -> bool {
    let (mut places, mut pending) = (HashSet::new(), work.array(id).operands.clone());
    while let Some((_, id)) = pending.pop() {
        match work.array(id).source {
            Source::Memory(place, _) => places.extend([place]),
            _ if stored[id] => places.extend([Place::Temporary(id)]),
            _ => pending.extend(&work.array(id).operands),
        }
    }
    places.len() >= MAX_BINDINGS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_that_doubles_at_every_link_is_cut_into_several_shaders() {
        let mut work = Work::new("chain");
        let mut x = work.memory(Place::Shared, 0, 1);
        for _ in 0..100 {
            x = work.formula(1, Cost::Move, &[("a", x), ("b", x)], "return $a(i) + $b(i);".into());
        }
        work.change(Place::Shared, 1, &[("x", x)], "$out[i] = $x(i);".into());

        // Ten links make 2¹¹ − 1 calls from memory, and eleven make as many from a stored array.
        assert_eq!(Plan::of(&work).phases[0].1.len(), 1 + 90 / 11 + 1);
    }
}
