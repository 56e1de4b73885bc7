//! A cell along a block's sequences: a launch for each step, with a thread for each unit of each
//! sequence. The derivatives read each step's Jacobian from the [`History`].

use super::context::{Lowering, Operand};
use crate::cell::{History, PRE_ACTIVATIONS};
use crate::gpu::block::FIRST_ROW;
use crate::gpu::work::{Cost, Id, Kernel, Operands, Place, constants};
use crate::{Cell, Shape};

impl Lowering<'_> {
    pub(super) fn unroll(&mut self, cell: Cell, x: &[Operand]) -> Id {
        // Padding restarts too, so that it sends no gradient back.
        let body = format!(
            "return f32(i % {} == 0 || $restart(i) != 0.0 || $block({FIRST_ROW} + i) == NO_ROW);",
            self.steps
        );
        let operands = [("restart", x[3].0), ("block", self.arguments)];
        let restarts = self.work.formula(self.rows, Cost::Arithmetic, &operands, body);

        let mut operands =
            vec![("x", x[0].0), ("weight", x[1].0), ("state", x[2].0), ("restarts", restarts)];
        operands.extend(x.get(4).map(|&(bias, _)| ("bias", bias)));
        let step = match cell {
            Cell::Lstm => include_str!("../shaders/lstm.wgsl"),
            Cell::Gru => include_str!("../shaders/gru.wgsl"),
        };
        let body = include_str!("../shaders/unroll.wgsl").replace("$cell", step);
        let size = x[1].1.width();
        self.scan(cell, size, History::of(cell, size).width, &operands, &body)
    }

    pub(super) fn recur_back(&mut self, cell: Cell, x: &[Operand]) -> Id {
        let body = include_str!("../shaders/recur_back.wgsl");
        self.derivative(cell, x, PRE_ACTIVATIONS, body)
    }

    pub(super) fn recur_tangent(&mut self, cell: Cell, x: &[Operand]) -> Id {
        self.derivative(cell, x, 1, include_str!("../shaders/recur_tangent.wgsl"))
    }

    /// Each row has `parts` results for each unit, and then what the unit's memory carries on.
    fn derivative(&mut self, cell: Cell, x: &[Operand], parts: usize, body: &str) -> Id {
        let size = x[2].1.width();
        let (len, width) = (parts * size, (parts + 1) * size);
        let operands = [("direct", x[0].0), ("history", x[1].0), ("weight", x[2].0)];
        let rows = self.scan(cell, size, width, &operands, body);
        self.work.slice((rows, Shape::new(true, &[width])), 0, len)
    }

    fn scan(&mut self, cell: Cell, size: usize, width: usize, x: Operands, body: &str) -> Id {
        let history = History::of(cell, size);
        let sizes = constants([
            ("size", size),
            ("gates", cell.gates()),
            ("state_width", cell.state_width(size)),
            ("steps", self.steps),
            ("width", width),
            ("history_width", history.width),
            ("previous_h_at", history.previous_h),
            ("slopes_at", history.slopes),
            ("forget_at", history.forget),
            ("dh_dc_at", history.dh_dc),
            ("restarted_at", history.restarted),
        ]);
        let body = format!("{sizes}const is_gru = {};\n{body}", cell == Cell::Gru);

        let round = self.work.memory(Place::Round, 0, 1);
        let threads = self.blocks.sequences * size;
        let kernel = Kernel { body, threads, rounds: self.steps, target: None };
        self.work.kernel(kernel, self.rows * width, &[x, &[("round", round)]].concat())
    }
}
