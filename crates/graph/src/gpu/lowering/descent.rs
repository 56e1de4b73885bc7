//! An optimiser's step, and blending. The one argument of each is its rate.

use crate::gpu::memory::MemoryMap;
use crate::gpu::work::{Place, Work, constants};
use crate::optimizer::{OptimizerEntry, RuleState};
use crate::{Blueprint, Group, Optimizer};

pub fn descent(blueprint: &Blueprint, map: &MemoryMap, optimizer: Optimizer) -> Work {
    let OptimizerEntry { parameters, gradients, state, .. } = &blueprint.optimizers[optimizer.0];
    let (start, record) = (|group| map.variables.group(group).start, map.record(optimizer));
    let (mut work, gradients) = (Work::new("optimizer"), map.variables.group(*gradients));

    let terms = work.memory(Place::Shared, gradients.start, gradients.len());
    let squares = work.map(&[("g", terms)], "g * g");
    let total = work.sum(squares, gradients.len(), 1);
    let mut body = constants([("record", record)]) + include_str!("../shaders/norm.wgsl");

    let mut count_in = |steps| {
        let steps = map.variables.range(steps).start;
        body += &format!("if is_finite(norm) {{ $out[{steps}] += 1.0; }}");
        ("steps", steps)
    };
    let (settings, rule) = match *state {
        RuleState::Adam { rule, moments: [first, second], steps } => {
            let places = [("firsts", start(first)), ("seconds", start(second)), count_in(steps)];
            let (a, b) = rule.betas;
            let numbers = float_constants(&[
                ("max_norm", rule.max_norm),
                ("epsilon", rule.epsilon),
                ("l2", rule.l2),
                ("weight_decay", rule.weight_decay),
                ("first_rate", 1.0 - a),
                ("second_rate", 1.0 - b),
                ("log_first_beta", a.ln().max(-100.0)),
                ("log_second_beta", b.ln().max(-100.0)),
            ]);
            (constants(places) + &numbers, include_str!("../shaders/adam.wgsl"))
        }
        RuleState::RmsProp { rule, mean_squares, steps } => {
            let numbers = float_constants(&[
                ("max_norm", rule.max_norm),
                ("epsilon", rule.epsilon),
                ("l2", rule.l2),
                ("second_rate", 1.0 - rule.decay),
                ("log_decay", rule.decay.ln().max(-100.0)),
            ]);
            let numbers = constants([("seconds", start(mean_squares))]) + &numbers;
            match steps {
                Some(steps) => (
                    constants([count_in(steps)]) + &numbers,
                    "let direction = g / sqrt(v + exp($out[steps] * log_decay) + epsilon);",
                ),
                None => (numbers, "let direction = g / (sqrt(v) + epsilon);"),
            }
        }
    };
    work.change(Place::Shared, 1, &[("total", total)], body);

    let (rate, mut offset) = (work.memory(Place::Arguments, 0, 1), 0);
    for weights in parameters.iter().map(|&group| map.variables.group(group)) {
        let places = constants([
            ("record", record),
            ("weights", weights.start),
            ("gradients", gradients.start),
            ("offset", offset),
        ]);
        let step = include_str!("../shaders/step.wgsl").replace("$rule", rule);
        work.change(Place::Shared, weights.len(), &[("rate", rate)], places + &settings + &step);
        offset += weights.len();
    }
    work
}

pub fn blend(map: &MemoryMap, target: Group, source: Group) -> Work {
    let [target, source] = [target, source].map(|group| map.variables.group(group));
    let mut work = Work::new("blend");
    let rate = work.memory(Place::Arguments, 0, 1);
    let places = constants([("targets", target.start), ("sources", source.start)]);
    let body = places + include_str!("../shaders/blend.wgsl");
    work.change(Place::Shared, target.len(), &[("rate", rate)], body);
    work
}

/// WGSL that names some numbers. It has no literal for infinity, which the largest stands in for.
fn float_constants(numbers: &[(&str, f64)]) -> String {
    let line = |&(name, number): &(&str, f64)| {
        format!("const {name} = {:e}f;\n", (number as f32).min(3e38))
    };
    numbers.iter().map(line).collect()
}
