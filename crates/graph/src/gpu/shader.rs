//! Writes the WGSL of one launch, with the formulas that it computes along the way.

use std::collections::HashMap;
use std::fmt::Write;

use super::work::{Id, Kernel, Place, Source, Work};
use crate::Element;

const WORKGROUP_SIZE: usize = 256;

/// The text of a shader, what it binds, and how widely it is launched.
pub struct Shader {
    pub text: String,
    pub places: Vec<Place>,
    pub workgroups: usize,
}

impl Shader {
    /// Computes `id`, reading whichever other arrays are `stored` from their buffers.
    pub fn of(work: &Work, stored: &[bool], id: Id) -> Self {
        let mut writer = Writer {
            work,
            stored,
            functions: HashMap::new(),
            text: include_str!("shaders/prelude.wgsl").into(),
            places: Vec::new(),
        };

        let source = &work.array(id).source;
        let out = writer.bind(match source {
            &Source::Kernel(Kernel { target: Some(target), .. }) => target,
            _ => Place::Temporary(id),
        });
        let (main, workgroups) = match source {
            Source::Shader { text, workgroups } => (writer.with_calls(id, text), *workgroups),
            Source::Kernel(kernel) => {
                on_threads(kernel.threads, &writer.with_calls(id, &kernel.body))
            }
            _ => on_threads(work.len(id), &format!("$out[i] = {}(i);", writer.define(id, false))),
        };
        Self { text: writer.text + &main.replace("$out", &out), places: writer.places, workgroups }
    }
}

/// An entry point that runs `body` for each `i` below `threads`, and the workgroups that it needs.
fn on_threads(threads: usize, body: &str) -> (String, usize) {
    let main = format!(
        "@compute @workgroup_size({WORKGROUP_SIZE})
        fn main(
            @builtin(global_invocation_id) thread: vec3u,
            @builtin(num_workgroups) groups: vec3u,
        ) {{
            let i = thread.y * groups.x * {WORKGROUP_SIZE} + thread.x;
            if i >= {threads} {{ return; }}
            {body}
        }}"
    );
    (main, threads.div_ceil(WORKGROUP_SIZE))
}

/// Names count from zero in each shader, so that equal work has equal text and compiles once.
struct Writer<'a> {
    work: &'a Work,
    stored: &'a [bool],
    functions: HashMap<Id, String>,
    text: String,
    places: Vec<Place>,
}

impl Writer<'_> {
    /// Returns the name of a function from an index to that element.
    fn define(&mut self, id: Id, is_stored: bool) -> String {
        if let Some(name) = self.functions.get(&id) {
            return name.clone();
        }

        let source = &self.work.array(id).source;
        let mut read = |place: Place, start: usize| {
            (format!("return {}[{start} + i];", self.bind(place)), element_type(place))
        };
        let (body, element) = match source {
            &Source::Memory(place, start) => read(place, start),
            Source::Formula(body, _) if !is_stored => (self.with_calls(id, body), "f32"),
            _ => read(Place::Temporary(id), 0),
        };

        let name = format!("array_{}", self.functions.len());
        let _ = writeln!(self.text, "fn {name}(i: u32) -> {element} {{ {body} }}");
        self.functions.insert(id, name.clone());
        name
    }

    /// An operand that `body` does not call is not bound, because WGSL drops unused bindings.
    fn with_calls(&mut self, id: Id, body: &str) -> String {
        self.work.array(id).operands.iter().fold(body.to_owned(), |body, &(name, operand)| {
            let call = format!("${name}(");
            match body.contains(&call) {
                true => body.replace(&call, &(self.define(operand, self.stored[operand]) + "(")),
                false => body,
            }
        })
    }

    /// The first place to be bound is the one that the shader writes.
    fn bind(&mut self, place: Place) -> String {
        let index = self.places.iter().position(|&bound| bound == place).unwrap_or_else(|| {
            let (index, element) = (self.places.len(), element_type(place));
            let access = if index == 0 { "read_write" } else { "read" };
            let _ = writeln!(
                self.text,
                "@group(0) @binding({index}) var<storage, {access}> buffer_{index}: array<{element}>;"
            );
            self.places.push(place);
            index
        });
        format!("buffer_{index}")
    }
}

fn element_type(place: Place) -> &'static str {
    match place {
        Place::Arguments | Place::Round => "u32",
        Place::Table(column) if column.element == Element::U8 => "u32",
        _ => "f32",
    }
}
