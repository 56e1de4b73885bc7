//! Declarations of everything an executor will own. Declaring allocates no tensor memory.

use std::collections::HashSet;

use crate::optimizer::{OptimizerEntry, RuleState};
use crate::{Column, Element, Graph, Group, Optimizer, Outputs, Program, Rule, Shape, Variable};

/// The variables, columns, optimisers and programs from which an executor is built.
#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    pub(crate) groups: Vec<GroupEntry>,
    pub(crate) variable_count: usize,
    pub(crate) columns: Vec<Column>,
    pub(crate) optimizers: Vec<OptimizerEntry>,
    pub(crate) programs: Vec<ProgramEntry>,
    full_names: HashSet<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct GroupEntry {
    /// Groups without a name are scratch, and are not part of the saved state.
    name: Option<String>,
    pub members: Vec<(String, Variable)>,
    has_optimizer: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ProgramEntry {
    pub graph: Graph,
    pub max_sequences: usize,
    /// The rows in each sequence.
    pub steps: usize,
}

impl Blueprint {
    /// Starts a group, whose variables are named `"{name}.…"`. Groups may share a name.
    pub fn group(&mut self, name: &str) -> Group {
        self.add_group(Some(name.to_owned()))
    }

    /// What the names of a group's variables start with, unless they are scratch.
    pub fn group_name(&self, group: Group) -> Option<&str> {
        self.groups[group.0].name.as_deref()
    }

    /// Adds a variable, initially zero, to a group.
    #[track_caller]
    pub fn variable(&mut self, group: Group, name: &str, dims: &[usize]) -> Variable {
        let entry = &mut self.groups[group.0];
        assert!(!entry.has_optimizer, "declare {name:?} before its group's optimiser");
        if let Some(prefix) = &entry.name {
            let is_new = self.full_names.insert(format!("{prefix}.{name}"));
            assert!(is_new, "\"{prefix}.{name}\" is declared twice");
        }

        let variable = Variable { id: self.variable_count, shape: Shape::new(false, dims) };
        self.variable_count += 1;
        entry.members.push((name.to_owned(), variable));
        variable
    }

    /// Adds a variable that has no name, because its value need not be saved.
    pub fn scratch(&mut self, dims: &[usize]) -> Variable {
        let group = self.add_group(None);
        self.variable(group, "", dims)
    }

    /// Adds stored data, from which each run picks the rows that it names.
    pub fn column(&mut self, element: Element, dims: &[usize], rows: usize) -> Column {
        self.add_column(element, dims, rows, false)
    }

    /// Adds data that belongs to one run, such as noise: row n goes with the batch's n-th row.
    pub fn batch_column(&mut self, element: Element, dims: &[usize], rows: usize) -> Column {
        self.add_column(element, dims, rows, true)
    }

    /// Adds an optimiser for finished groups, whose gradient is clipped as one.
    ///
    /// It keeps `"{name}.v.…"` for each variable. Adam adds `"{name}.m.…"` and `"{name}.steps"`.
    #[track_caller]
    pub fn optimizer(&mut self, name: &str, groups: &[Group], rule: impl Into<Rule>) -> Optimizer {
        groups.iter().for_each(|group| self.groups[group.0].has_optimizer = true);

        let gradients = self.slot(groups, None);
        let state = match rule.into() {
            Rule::Adam(rule) => {
                let first = self.slot(groups, Some(format!("{name}.m")));
                let second = self.slot(groups, Some(format!("{name}.v")));
                RuleState::Adam { rule, moments: [first, second], steps: self.step_count(name) }
            }
            Rule::RmsProp(rule) => {
                let mean_squares = self.slot(groups, Some(format!("{name}.v")));
                let steps = rule.like_tensorflow.then(|| self.step_count(name));
                RuleState::RmsProp { rule, mean_squares, steps }
            }
        };

        let variables = |group: &Group| self.groups[group.0].members.iter().map(|member| member.1);
        let pairs = groups.iter().flat_map(variables).zip(variables(&gradients)).collect();
        let parameters = groups.to_vec();
        self.optimizers.push(OptimizerEntry { parameters, gradients, pairs, state });
        Optimizer(self.optimizers.len() - 1)
    }

    fn step_count(&mut self, optimizer: &str) -> Variable {
        let counters = self.group(optimizer);
        self.variable(counters, "steps", &[])
    }

    /// Traces `body` into a program for batches of up to `max_rows` rows.
    ///
    /// Tensors exist only while `body` runs. A shape error in it panics at the offending line.
    pub fn program(&mut self, max_rows: usize, body: impl FnOnce(&mut Outputs<'_>)) -> Program {
        self.sequence_program(max_rows, 1, body)
    }

    /// Traces `body` into a program for up to `max_sequences` sequences of `len` rows.
    ///
    /// Time is part of the batch axis, and only [`recur`](crate::Tensor::recur) sees it. A batch
    /// lists its rows as `[sequence][step]`, with [`NO_ROW`](crate::NO_ROW) after a short sequence.
    #[track_caller]
    pub fn sequence_program(
        &mut self,
        max_sequences: usize,
        len: usize,
        body: impl FnOnce(&mut Outputs<'_>),
    ) -> Program {
        assert!(len > 0, "a sequence has at least one step");

        let graph = Outputs::trace(&self.optimizers, len, body);
        self.programs.push(ProgramEntry { graph, max_sequences, steps: len });
        Program(self.programs.len() - 1)
    }

    /// What a program computes.
    pub fn graph(&self, program: Program) -> &Graph {
        &self.programs[program.0].graph
    }

    /// The variables of a group with their full names, in the order declared.
    pub fn members(&self, group: Group) -> impl Iterator<Item = (String, Variable)> {
        let GroupEntry { name: prefix, members, .. } = &self.groups[group.0];
        prefix.iter().flat_map(move |prefix| {
            members.iter().map(move |(name, variable)| (format!("{prefix}.{name}"), *variable))
        })
    }

    /// Every variable that has a name: together, the executor's saved state.
    pub fn named_variables(&self) -> impl Iterator<Item = (String, Variable)> {
        (0..self.groups.len()).flat_map(|group| self.members(Group(group)))
    }

    /// A group with a variable for each one in `originals`, such as its gradient or a moment.
    #[track_caller]
    fn slot(&mut self, originals: &[Group], name: Option<String>) -> Group {
        let members: Vec<_> = originals.iter().flat_map(|&group| self.members(group)).collect();
        let slot = self.add_group(name);
        for (name, variable) in members {
            self.variable(slot, &name, variable.shape.dims());
        }
        slot
    }

    fn add_group(&mut self, name: Option<String>) -> Group {
        self.groups.push(GroupEntry { name, members: Vec::new(), has_optimizer: false });
        Group(self.groups.len() - 1)
    }

    fn add_column(
        &mut self,
        element: Element,
        dims: &[usize],
        rows: usize,
        by_position: bool,
    ) -> Column {
        let (id, shape) = (self.columns.len(), Shape::new(true, dims));
        let column = Column { id, shape, element, rows, by_position };
        self.columns.push(column);
        column
    }
}
