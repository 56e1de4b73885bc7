//! Functions as data: tracing, storing, reading and calling, with good input and bad.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use rollick_graph::{
    Blueprint, Cell, Cpu, Element, Executor, Function, GraphError, Op, Rows, Signature, Tensor,
    Values, gradients, tangents,
};
use serde_json::{Value, json};

/// `x · w`, for each row.
fn dot() -> Function {
    let signature = Signature::default().input("x", &[2]).parameter("w", &[2]);
    Function::trace(signature, |x, w| Ok(vec![(x[0] * w[0]).sum()])).unwrap()
}

/// The stored form of [`dot`], which later releases must keep reading.
fn stored_dot() -> Value {
    json!({
        "version": 1,
        "signature": {
            "inputs": [{"name": "x", "dims": [2]}],
            "parameters": [{"name": "w", "dims": [2]}],
        },
        "nodes": [
            {"op": "repeat", "inputs": [1], "dims": [2]},
            {"op": {"binary": "mul"}, "inputs": [0, 2], "dims": [2]},
            {"op": {"reduce": ["sum", 0]}, "inputs": [3], "dims": [1]},
            {"op": "reshape", "inputs": [4], "dims": []},
        ],
        "outputs": [5],
    })
}

fn read(stored: &Value) -> Result<Function, GraphError> {
    Function::from_bytes(stored.to_string().as_bytes())
}

#[track_caller]
fn assert_refused<T>(result: Result<T, GraphError>, expected: &str) {
    let message = result.err().expect(expected).message;
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}

#[test]
fn the_stored_form_is_json_with_numbered_values() {
    assert_eq!(dot().to_bytes(), stored_dot().to_string().as_bytes());
    assert_eq!(read(&stored_dot()), Ok(dot()));
}

#[test]
fn gradients_flow_through_repeated_and_nested_calls() {
    let signature = Signature::default().input("x", &[2]).parameter("u", &[2]).parameter("v", &[2]);
    let product = Function::trace(signature, |x, w| {
        Ok(vec![dot().call(x, &w[..1])?[0] * dot().call(x, &w[1..])?[0]])
    });
    let product = product.unwrap();

    let mut blueprint = Blueprint::default();
    let x = blueprint.column(Element::F32, &[2], 1);
    let [u, v, slope] = [(); 3].map(|_| blueprint.scratch(&[2]));
    let program = blueprint.program(1, |outputs| {
        let [shared, distinct] =
            [u, v].map(|second| product.call(&[x.read()], &[u.read(), second.read()]).unwrap()[0]);
        outputs.assign(slope, gradients((shared + distinct).batch_sum(), &[u.read()])[0]);
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write_rows(x, 0, Values::F32(&[1.0, 2.0]));
    cpu.write(u, &[3.0, 4.0]);
    cpu.write(v, &[5.0, 6.0]);
    cpu.run(program, Rows::Range(0..1));

    // (2 x·u + x·v) x
    assert_eq!(cpu.to_vec(slope), [39.0, 78.0]);
}

#[test]
fn constants_keep_their_bits() {
    let values = [f32::NAN, f32::NEG_INFINITY, -0.0, 1e-42];
    let function =
        Function::trace(Signature::default(), |_, _| Ok(vec![Tensor::constant(&values)]));
    let function = Function::from_bytes(&function.unwrap().to_bytes()).unwrap();

    let mut blueprint = Blueprint::default();
    let copy = blueprint.scratch(&[4]);
    let program =
        blueprint.program(1, |outputs| outputs.assign(copy, function.call(&[], &[]).unwrap()[0]));
    assert_eq!(blueprint.graph(program).nodes[0].op, Op::Constant(values.map(f32::to_bits).into()));
}

#[test]
fn a_stored_cell_gives_the_graph_that_suits_its_callers_sequences() {
    let signature = Signature::default().input("x", &[8]).parameter("w", &[8, 2]);
    let body = |x: Tensor, w: Tensor| {
        let (h, next) = x.recur(Cell::Lstm, w, None, x.slice(0, 4), x.sum());
        Tensor::concat(&[next.slice(1, 2), h])
    };
    let function = Function::trace(signature, |x, w| Ok(vec![body(x[0], w[0])])).unwrap();

    for steps in [1, 3] {
        let mut blueprint = Blueprint::default();
        let [x, y] = [8, 4].map(|width| blueprint.column(Element::F32, &[width], steps));
        let w = blueprint.scratch(&[8, 2]);
        let direct = blueprint.sequence_program(1, steps, |outputs| {
            outputs.store(y, body(x.read(), w.read()));
        });
        let called = blueprint.sequence_program(1, steps, |outputs| {
            outputs.store(y, function.call(&[x.read()], &[w.read()]).unwrap()[0]);
        });
        assert_eq!(blueprint.graph(called).nodes, blueprint.graph(direct).nodes);
    }
}

/// Traces a body that takes a row of `[3]` and an image of `[4, 4, 2]`, and a weight of `[2, 4]`.
fn trace(body: impl FnOnce(Tensor, Tensor, Tensor) -> Tensor) -> Result<Function, GraphError> {
    let signature =
        Signature::default().input("x", &[3]).input("image", &[4, 4, 2]).parameter("w", &[2, 4]);
    Function::trace(signature, |x, w| Ok(vec![body(x[0], x[1], w[0])]))
}

#[test]
fn the_first_shape_error_is_returned_with_its_operation_shapes_and_line() {
    let line = line!() + 2;
    let result = trace(|x, image, w| {
        let y = x.linear(w, None);
        (y + image).max_pool(0, 0, 0)
    });

    let reason = "cannot apply Linear to [batch, 3] and [2, 4]: \
                  it takes [batch, …, in], [out, in] and optionally [out]";
    assert_eq!(result.unwrap_err().to_string(), format!("{}:{line}: {reason}", file!()));
}

#[test]
fn every_misuse_of_a_tensor_is_an_error_at_the_callers_line() {
    type Body = fn(Tensor, Tensor, Tensor) -> Tensor;
    let cases: [(Body, &str); _] = [
        (|x, _, w| x * w, "Binary(Mul): shapes [batch, 3] and [2, 4] do not broadcast"),
        (|x, _, w| x.select(w, 0.0), "Select: shapes [batch, 3], [2, 4] and [] do not"),
        (|x, _, w| x.broadcast_to(w.shape()), "cannot broadcast [batch, 3] to [2, 4]"),
        (|x, _, _| x.reshape(&[4]), "Reshape to [batch, 3]: it cannot give [batch, 4]"),
        (|x, _, _| x.reshape(&[3, 1, 1, 1, 1, 1, 1]), "at most 6 axes"),
        (|x, _, _| x.reshape(&[usize::MAX, 3]), "it cannot give"),
        (|x, _, _| x.slice(2, 2), "Slice(2) to [batch, 3]: it cannot give [batch, 2]"),
        (|x, _, _| x.slice(usize::MAX, 2), "it cannot give"),
        (|x, _, _| x.slice(0, 0), "empty axis"),
        (|x, _, _| x.swap_axes(), "two axes"),
        (|x, _, _| x.sum().log_softmax(), "a tensor with that axis"),
        (|x, _, _| x.sum().gather(x), "gather takes a tensor with an axis"),
        (|x, _, _| x.one_hot(0), "empty axis"),
        (|_, _, w| w.batch_mean(), "SumRows to [2, 4]: it takes a batch"),
        (|x, _, w| Tensor::concat(&[x, w]), "differ only in their last axis"),
        (|_, _, _| Tensor::concat(&[]), "Concat to nothing"),
        (|x, _, w| x.layer_norm(w, w), "layer_norm takes"),
        (|x, _, _| x.spatial_mean(), "spatial_mean takes"),
        (|x, _, w| x.conv(w, None, 1, 1), "Pad(1) to [batch, 3]"),
        (|_, x, w| x.conv(w, None, 1, 0), "[KH, KW, C, O]"),
        (|_, x, w| x.conv(w.reshape(&[1, 1, 2, 4]), None, 0, 0), "a stride is at least 1"),
        (|_, x, _| x.max_pool(5, 1, 0), "a kernel of 5 does not fit in 4 pixels"),
        (|_, x, _| x.max_pool(2, 1, 2), "wholly in the padding"),
        (|x, _, w| x.recur(Cell::Gru, w, None, x, x).1, "bias of [batch, 12], [12, 4]"),
        (|x, _, w| gradients(x, &[w])[0], "cannot take derivatives"),
        (|x, _, w| tangents(&[x], &[(x, w)])[0], "cannot take derivatives"),
        (|_, _, _| Blueprint::default().scratch(&[]).read(), "not variables or columns"),
        (|_, x, _| x.max_pool(2, usize::MAX, 0), "pixels in a stride"),
        (|x, _, _| (0..5_000).fold(x, |x, _| x.tanh()), "5000 nodes, but the limit is 4096"),
    ];

    for (body, expected) in cases {
        let error = trace(body).expect_err(expected);
        assert_eq!(error.location.unwrap().file(), file!(), "{error}");
        assert_refused::<()>(Err(error), expected);
    }
}

#[test]
fn a_body_can_stop_at_an_error_and_add_to_it() {
    let result = Function::trace(Signature::default().input("x", &[3]), |x, _| {
        let in_module = |error: GraphError| GraphError::new(format!("net.py:7: {}", error.message));
        let square = x[0].reshape(&[2, 2]).checked().map_err(in_module)?;
        Ok(vec![square.slice(0, square.dims()[1])])
    });
    assert_refused(result, "net.py:7: cannot apply Reshape");
}

#[test]
fn bad_calls_and_failed_traces_leave_the_enclosing_program_usable() {
    let mut blueprint = Blueprint::default();
    let [x, y] = [&[2][..], &[]].map(|dims| blueprint.column(Element::F32, dims, 1));
    let w = blueprint.scratch(&[2]);

    let mut escaped = None;
    blueprint.program(1, |outputs| {
        let (x, w) = *escaped.insert((x.read(), w.read()));
        assert_refused(dot().call(&[], &[w]), "the number of inputs is 1, not 0");
        assert_refused(dot().call(&[x], &[w, w]), "the number of parameters is 1, not 2");
        assert_refused(dot().call(&[x], &[x]), r#"argument "w" is [2], not [batch, 2]"#);
        assert_refused(trace(|_, _, _| x), "exists only inside");
        assert_refused(trace(|_, _, _| x.tanh()), "exists only inside");
        outputs.store(y, dot().call(&[x], &[w]).unwrap()[0]);
    });

    let (x, w) = escaped.unwrap();
    assert_refused(dot().call(&[x], &[w]), "exists only inside");
}

#[test]
fn each_kind_of_damage_has_its_error() {
    let argument = |name: &str, dims: Value| json!({"name": name, "dims": dims});
    let many = |count: usize, len: usize| -> Value {
        (0..count).map(|index| argument(&index.to_string(), json!([len]))).collect()
    };
    let window = json!({"pool": {"kernel": 1, "stride": 1, "padding": 0}});

    for (pointer, value, expected) in [
        ("", json!("weights"), "not a stored function"),
        ("", json!({"version": 2, "graph": []}), "has format 2; this release reads 1"),
        ("/nodes", json!(vec![0; 4_097]), "4097 nodes"),
        ("/nodes/0", json!({"op": "repeat", "inputs": [1], "shape": []}), "unknown field `shape`"),
        ("/nodes/0/op", json!("system"), "unknown variant `system`"),
        ("/nodes/0/op", json!({"variable": 0}), "unknown variant `variable`"),
        ("/nodes/0/op", json!({"constant": [0, 0]}), "node 0: a constant has no operands"),
        ("/nodes/1/op", json!("linear_back"), "node 1: LinearBack is part of a derivative"),
        ("/nodes/1/op", json!({"binary": "tanh_back"}), "part of a derivative"),
        ("/nodes/1/op", window, "part of a derivative"),
        ("/nodes/1/op", json!({"recur": "lstm"}), "it takes an input, weight, state"),
        ("/nodes/1/inputs", json!([0, 3]), "node 1: value 3 is not among the 3 before it"),
        ("/nodes/1/inputs", json!([0]), "two operands of one shape"),
        ("/nodes/1/inputs", json!([0, 1]), "Binary(Mul) to [batch, 2] and [2]"),
        ("/nodes/1/inputs", json!(vec![0; 20_000]), "operands and outputs, but the limit"),
        ("/nodes/1/dims", json!([3]), "it gives [batch, 2], but declares [3]"),
        ("/nodes/2/op", json!({"reduce": ["sum", 1]}), "a tensor with that axis"),
        ("/nodes/2/op", json!({"slice": 2}), "it cannot give [batch, 1]"),
        ("/nodes/2/op", json!({"expand": 9}), "it cannot give [batch, 1]"),
        ("/nodes/0/dims", json!([1u64 << 40, 1u64 << 40, 2]), "elements in a tensor"),
        ("/outputs", json!([6]), "outputs: value 6 is not among"),
        ("/signature/inputs/0", argument("w", json!([2])), r#"two arguments are named "w""#),
        ("/signature/inputs/0/name", json!("x".repeat(257)), "257 bytes in a name"),
        ("/signature/inputs/0/name", json!("x".repeat(1 << 24)), "bytes in a stored function"),
        ("/signature/inputs/0/dims", json!([2, 0]), r#"argument "x": a tensor cannot have an"#),
        ("/signature/inputs/0/dims", json!([1 << 26]), "67108864 elements in a tensor"),
        ("/signature/inputs", many(4_096, 2), "4097 arguments"),
    ] {
        let mut stored = stored_dot();
        *stored.pointer_mut(pointer).unwrap() = value;
        assert_refused(read(&stored), expected);
    }

    let signature = json!({"inputs": many(9, 1 << 25), "parameters": []});
    let stored = json!({"version": 1, "signature": signature, "nodes": [], "outputs": []});
    assert_refused(read(&stored), "elements in all tensors together");
}

#[test]
fn a_convolutions_patches_count_as_a_tensor() {
    let signature = Signature::default().input("x", &[999, 999, 1]).parameter("w", &[9, 9, 1, 1]);
    let result = Function::trace(signature, |x, w| Ok(vec![x[0].conv(w[0], None, 1, 0)]));
    assert_refused(result, "the patches of a convolution");
}

/// A function with every kind of node, in so few shapes that many mutations stay valid.
fn every_operation() -> Function {
    let signature = Signature::default()
        .input("image", &[2, 2, 2])
        .parameter("kernel", &[3, 3, 2, 2])
        .parameter("weight", &[6, 2])
        .parameter("bias", &[2]);
    let function = Function::trace(signature, |x, parameters| {
        let &[kernel, weight, bias] = parameters else { unreachable!() };
        let image = x[0].conv(kernel, Some(bias), 1, 1).max_pool(3, 1, 1).swap_axes();
        let y = image.spatial_mean().layer_norm(bias, bias.exp());
        let (h, next) = y.linear(weight, None).recur(Cell::Gru, weight, Some(bias), y, y.argmax());
        let centred = h.less(next).select(h, y) - h.batch_mean();
        Ok(vec![Tensor::concat(&[centred.log_softmax(), next.slice(1, 1)]), image, bias.largest()])
    });
    function.unwrap()
}

/// Calls the function, takes both kinds of derivative, and runs all that on the CPU.
fn exercise(function: &Function, steps: usize) {
    let (Signature { inputs, parameters }, rows) = (function.signature(), 3 * steps);
    let mut blueprint = Blueprint::default();
    let inputs: Vec<_> =
        inputs.iter().map(|input| blueprint.column(Element::F32, &input.dims, rows)).collect();
    let parameters: Vec<_> = parameters.iter().map(|each| blueprint.scratch(&each.dims)).collect();
    let result = blueprint.scratch(&[]);

    let total = |tensors: Vec<Tensor>| {
        let sums = tensors.into_iter().map(|x| x.flatten().sum());
        let sums = sums.map(|x| if x.shape().is_batched() { x.batch_sum() } else { x });
        sums.fold(Tensor::from(0.0), |total, sum| total + sum)
    };
    let program = blueprint.sequence_program(3, steps, |outputs| {
        let inputs: Vec<_> = inputs.iter().map(|input| input.read()).collect();
        let parameters: Vec<_> = parameters.iter().map(|parameter| parameter.read()).collect();
        let loss = total(function.call(&inputs, &parameters).unwrap());

        let arguments = [inputs, parameters].concat();
        let directions: Vec<_> = arguments.iter().map(|&x| (x, x)).collect();
        let rates = total(gradients(loss, &arguments)) + tangents(&[loss], &directions)[0];
        outputs.assign(result, loss + rates);
    });
    Cpu::new(&blueprint, 1).run(program, Rows::Range(0..rows));
}

/// Changes one number somewhere in `value`.
fn mutate(value: &mut Value, random: &mut Random) {
    let mut parts: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Number(number) => {
            let old = number.as_u64().unwrap();
            let new =
                [0, 1, 2, old.wrapping_sub(1), old.wrapping_add(1), old / 2, 1 << 32, u64::MAX];
            return *number = (*new.choose(random).unwrap()).into();
        }
        _ => return,
    };
    if !parts.is_empty() {
        mutate(parts.swap_remove(random.random_range(0..parts.len())), random);
    }
}

#[test]
fn a_mutated_function_is_refused_or_runs() {
    let original: Value = serde_json::from_slice(&every_operation().to_bytes()).unwrap();
    let nodes = original["nodes"].as_array().unwrap();
    let mut random = Random::seed_from_u64(0);

    // Mutations that leave it valid pile up, and so reach graphs that no tensor code would trace.
    let (mut current, mut accepted) = (original.clone(), 0);
    for round in 0..20_000 {
        let mut stored = if round % 500 == 0 { original.clone() } else { current.clone() };
        let node = &mut stored["nodes"][random.random_range(0..nodes.len())];
        match random.random_range(0..5) {
            0 => node["op"] = nodes.choose(&mut random).unwrap()["op"].clone(),
            1 => *node = nodes.choose(&mut random).unwrap().clone(),
            2 | 3 => mutate(node, &mut random),
            _ => mutate(&mut stored, &mut random),
        }

        if stored != current
            && let Ok(function) = read(&stored)
        {
            exercise(&function, 1 + round % 2);
            (current, accepted) = (stored, accepted + 1);
        }
    }
    assert!(accepted > 500, "only {accepted} mutations were run");
}

#[test]
fn a_mutated_byte_is_refused_or_runs() {
    let (original, mut random) = (every_operation().to_bytes(), Random::seed_from_u64(0));
    for position in 0..original.len() {
        assert!(Function::from_bytes(&original[..position]).is_err());

        for byte in [random.random(), random.random_range(b'0'..=b'9')] {
            let mut bytes = original.clone();
            bytes[position] = byte;
            Function::from_bytes(&bytes).iter().for_each(|function| exercise(function, 2));
        }
    }
}
