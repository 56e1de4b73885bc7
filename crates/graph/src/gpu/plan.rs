//! Decides which arrays get a buffer, and lists the launches that fill them.

use std::collections::{BTreeMap, HashSet};

use super::shader::Shader;
use super::work::{Cost, Id, Phase, Place, Source, Work};

/// What WebGPU promises that one shader can bind.
const MAX_BINDINGS: usize = 8;
/// The calls of formulas that an array may make, counted as if inlined, and still be left to its
/// readers. Without a bound, a few dozen nodes can make a shader exponentially long.
const MAX_INLINED: usize = 1024;

pub struct Plan {
    pub phases: Vec<(Phase, Vec<Step>)>,
    /// In the order in which their lifetimes start.
    pub temporaries: Vec<Temporary>,
}

pub struct Step {
    pub shader: Shader,
    pub rounds: usize,
    pub label: &'static str,
}

/// An array that needs a buffer while the plan runs.
pub struct Temporary {
    pub id: Id,
    pub len: usize,
    /// The first and the last array whose steps it must outlast.
    pub lifetime: [Id; 2],
}

impl Plan {
    pub fn of(work: &Work) -> Self {
        let mut stored = worth_storing(work);
        limit_inlining(work, &mut stored);
        while let Some(id) = (0..stored.len()).find(|&id| binds_too_much(work, &stored, id)) {
            for &(_, operand) in &work.array(id).operands {
                stored[operand] = !matches!(work.array(operand).source, Source::Memory(..));
            }
        }

        let mut phases: Vec<_> = work.phases.iter().map(|&phase| (phase, Vec::new())).collect();
        let mut last_user = BTreeMap::new();
        for (id, (array, label)) in work.arrays.iter().enumerate().filter(|&(id, _)| stored[id]) {
            let shader = Shader::of(work, &stored, id);
            for place in &shader.places {
                if let &Place::Temporary(used) = place {
                    last_user.insert(used, id);
                }
            }
            let rounds = if let Source::Kernel(kernel) = &array.source { kernel.rounds } else { 1 };
            phases[array.phase].1.push(Step { shader, rounds, label });
        }
        phases.retain(|(_, steps)| !steps.is_empty());

        let temporary = |(id, last): (Id, Id)| {
            // What crosses phases is read or added to by every block, and so lasts throughout.
            let crosses = work.array(id).phase != work.array(last).phase;
            let lifetime = if crosses { [0, Id::MAX] } else { [id, last] };
            Temporary { id, len: work.len(id), lifetime }
        };
        let mut temporaries: Vec<_> = last_user.into_iter().map(temporary).collect();
        temporaries.sort_by_key(|each| each.lifetime);
        Self { phases, temporaries }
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
            Source::Kernel(_) | Source::Shader { .. } => true,
        };

        let passed_on = match &array.source {
            Source::Formula(_, Cost::Repeat) | Source::Shader { .. } => MANY,
            Source::Kernel(kernel) if kernel.rounds > 1 => MANY,
            _ if stored[id] => 1,
            _ => reads[id].min(MANY),
        };
        let loops = matches!(array.source, Source::Formula(_, Cost::Loop));
        for &(_, operand) in &array.operands {
            reads[operand] += passed_on;
            is_in_loop[operand] |= loops || (is_in_loop[id] && !stored[id]);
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
    use crate::gpu::work::Kernel;

    #[test]
    fn a_temporary_lasts_until_its_last_reader_or_throughout_if_that_is_in_another_phase() {
        let mut work = Work::new("copies");
        let copy = |work: &mut Work, x| {
            let body = "$out[i] = $x(i);".into();
            work.kernel(Kernel { body, threads: 1, rounds: 1, target: None }, 1, &[("x", x)])
        };
        let x = work.memory(Place::Shared, 0, 1);
        let first = copy(&mut work, x);
        let second = copy(&mut work, first);
        work.phases.push(Phase::ForEachBlock);
        let third = copy(&mut work, second);

        let temporaries = Plan::of(&work).temporaries.into_iter();
        assert_eq!(
            temporaries.map(|each| (each.id, each.lifetime)).collect::<Vec<_>>(),
            [(second, [0, Id::MAX]), (first, [first, second]), (third, [third, third])]
        );
    }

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
