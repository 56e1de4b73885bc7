//! The C function's arguments, and the file around it.

use rollick_env::{DType, Leaf};

use super::operations::{Input, Translation};
use crate::export::signature::Signature;
use crate::policy::Policy;

/// The source of `<name>_act`, a function from an observation to the deterministic action.
pub fn c(policy: &Policy, name: &str) -> String {
    let Signature { graph, leaves, mask, memory, action } = Signature::of(policy);
    let (mut arguments, mut inputs) = (Arguments::default(), Vec::new());

    for (path, leaf, column) in leaves {
        let name = arguments.add_leaf("const ", &path, leaf);
        inputs.push(Input { column, name, is_float: leaf.dtype.is_float() });
    }
    if let Some(column) = mask {
        let meaning = "1 where an action is legal, else 0";
        let name = arguments.add("const uint8_t", "action_mask", column.shape().size(), meaning);
        inputs.push(Input { column, name, is_float: false });
    }
    if let Some((column, _)) = memory {
        let meaning = "zeros when an episode starts; each call updates it";
        let name = arguments.add("float", "state", column.shape().size(), meaning);
        inputs.push(Input { column, name, is_float: true });
    }

    let mut code = Translation::of(graph, policy, &inputs);
    let unread = inputs.iter().filter(|input| !graph.nodes.iter().any(|node| input.is(node)));
    code.statements.extend(unread.map(|input| format!("(void){};", input.name)));

    let (actions, mut start) = (code.values[action].clone(), 0);
    for (path, leaf) in policy.spaces().action.leaves("action") {
        let (name, kind) = (arguments.add_leaf("", &path, leaf), c_type(leaf.dtype));
        code.each(leaf.size(), format!("{name}[i] = ({kind}){actions}[i + {start}]"));
        start += leaf.size();
    }
    if let Some((before, after)) = memory {
        let memory = code.values[after].clone();
        code.each(before.shape().size(), format!("state[i] = {memory}[i]"));
    }

    let prefix = match identifier(name) {
        name if name.starts_with(char::is_alphabetic) => name,
        name => format!("policy_{name}"),
    };
    file(&arguments, &code).replace('$', &prefix).replace('@', &prefix.to_uppercase())
}

/// `$` stands for the prefix, and `@` for it in capitals.
fn file(arguments: &Arguments, code: &Translation) -> String {
    let kernels: Vec<_> = code.kernels.iter().map(|kernel| kernel.source()).collect();
    format!(
        include_str!("template.c"),
        version = env!("CARGO_PKG_VERSION"),
        sizes = arguments.sizes.join("\n"),
        arguments = arguments.declarations.join(",\n    "),
        scratch = code.scratch.len.max(1),
        arrays = code.arrays.join("\n"),
        kernels = kernels.join("\n"),
        statements = code.statements.join("\n    "),
    )
}

#[derive(Default)]
struct Arguments {
    names: Vec<String>,
    declarations: Vec<String>,
    /// A macro for the length of each.
    sizes: Vec<String>,
}

impl Arguments {
    fn add_leaf(&mut self, qualifier: &str, path: &str, leaf: &Leaf) -> String {
        let kind = format!("{qualifier}{}", c_type(leaf.dtype));
        self.add(&kind, path, leaf.size(), &format!("shape {:?}", leaf.shape))
    }

    /// Returns the argument's name.
    fn add(&mut self, kind: &str, path: &str, len: usize, meaning: &str) -> String {
        let mut name = identifier(path);
        while self.names.iter().any(|other| other.eq_ignore_ascii_case(&name)) {
            name.push('_');
        }

        let size = format!("@_{}_SIZE", name.to_uppercase());
        self.sizes.push(format!("#define {size} {len} /* {meaning} */"));
        self.declarations.push(format!("{kind} {name}[{size}]"));
        self.names.push(name.clone());
        name
    }
}

/// The only form in which a user's text enters the file.
fn identifier(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

fn c_type(dtype: DType) -> &'static str {
    match dtype {
        _ if dtype.is_float() => "float",
        _ if dtype.is_byte() => "uint8_t",
        _ => "int32_t",
    }
}
