//! Declared layers with their weights.

use std::f64::consts::SQRT_2;

use rollick_graph::{Tensor, Variable};

use super::attention::SelfAttention;
use super::batch_norm::{BatchNorm, TrainingPass};
use super::builder::{Builder, Start};
use super::config::{Convolution, Layer};
use super::dense::Dense;
use super::encoding::Encoding;
use super::module::{Field, Method, ModuleRequest, Observed, Role};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Stack {
    stages: Vec<Stage>,
    /// The shape of the result.
    pub output: Vec<usize>,
    /// The shape of the last feature map, if a layer slides over an image.
    pub map_dims: Option<[usize; 3]>,
}

#[derive(Clone)]
enum Stage {
    Linear(Dense),
    Conv(Filter),
    MaxPool([usize; 3]),
    Residual([Filter; 2]),
    Attention(Box<SelfAttention>),
    Module(Method),
    LayerNorm { gain: Variable, bias: Variable },
    BatchNorm(BatchNorm),
    Relu,
    Tanh,
    Elu,
}

#[derive(Clone, Copy)]
struct Filter {
    weight: Variable,
    bias: Variable,
    conv: Convolution,
}

/// Leaves that a stack reads as they were encoded, and the path that they lie under.
pub struct Leaves<'a> {
    pub root: String,
    pub encodings: Vec<&'a Encoding>,
}

/// What a stage is declared from.
struct Place<'a> {
    /// The setting that lists its layer.
    key: &'a str,
    input: &'a [usize],
    leaves: Option<Leaves<'a>>,
}

impl Stack {
    /// Weights are numbered under `name`. Errors blame the setting `key`. If the input is no
    /// more than `leaves`, a first layer can tell those apart.
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        key: &str,
        layers: &[Layer],
        input: &[usize],
        mut leaves: Option<Leaves<'_>>,
    ) -> Result<Self> {
        let mut stack = Self { stages: Vec::new(), output: input.into(), map_dims: None };
        let mut numbers = 0..;
        let mut next_name = || format!("{name}.{}", numbers.next().expect("an endless range"));

        for (position, layer) in (1..).zip(layers) {
            let leaves = leaves.take();
            let dims = match (layer, leaves.as_ref().map(|leaves| &leaves.encodings[..])) {
                (Layer::Attention(_), Some([alone])) => alone.unflattened_dims(),
                _ => &stack.output,
            };
            let output = layer.output(dims).map_err(|reason| {
                let problem = format!("cannot take an input of {input:?} at its layer {position}");
                Error::setting(key, format_args!("{problem}: {reason}"))
            })?;

            let dims = dims.to_vec();
            let place = Place { key, input: &dims, leaves };
            let stage = Stage::declare(builder, &mut next_name, layer, place)?;
            if layer.needs_image() {
                stack.map_dims = output[..].try_into().ok();
            }
            stack.output = if let Stage::Module(own) = &stage { vec![own.size] } else { output };
            stack.stages.push(stage);
        }
        Ok(stack)
    }

    /// Adds batch renormalisation before each dense layer, and at the end.
    pub fn renormalized(mut self, builder: &mut Builder<'_>, name: &str) -> Self {
        let mut names = (0..).map(|number| format!("{name}.norm{number}"));
        let mut norm = |width| {
            Stage::BatchNorm(BatchNorm::declare(builder, &names.next().expect("no end"), width))
        };
        for stage in std::mem::take(&mut self.stages) {
            if let Stage::Linear(dense) = &stage {
                self.stages.push(norm(dense.weight.shape().dims()[1]));
            }
            self.stages.push(stage);
        }
        self.stages.push(norm(self.width()));
        self
    }

    pub fn width(&self) -> usize {
        self.output.iter().product()
    }

    pub fn dense_layers(&mut self) -> impl Iterator<Item = &mut Dense> {
        self.stages
            .iter_mut()
            .filter_map(|stage| if let Stage::Linear(dense) = stage { Some(dense) } else { None })
    }

    /// The result. The last feature map, if there is one, is added to `maps`.
    pub fn forward(&self, mut x: Tensor, maps: &mut Vec<Tensor>) -> Tensor {
        let mut last_map = None;
        for stage in &self.stages {
            x = stage.forward(x);
            if self.map_dims.is_some_and(|dims| dims == x.dims()) {
                last_map = Some(x);
            }
        }
        maps.extend(last_map);
        x
    }

    /// The result for each part. All of them together are the batch that is normalised.
    pub fn train(&self, parts: Vec<Tensor>, pass: &mut TrainingPass) -> Vec<Tensor> {
        self.stages.iter().fold(parts, |parts, stage| match stage {
            Stage::BatchNorm(norm) => norm.train(&parts, pass),
            _ => parts.into_iter().map(|x| stage.forward(x)).collect(),
        })
    }
}

impl Stage {
    fn declare(
        builder: &mut Builder<'_>,
        next_name: &mut impl FnMut() -> String,
        layer: &Layer,
        Place { key, input, leaves }: Place<'_>,
    ) -> Result<Self> {
        let channels = *input.last().expect("features have an axis");
        let mut filter = |conv: Convolution, gain| {
            let (name, dims) = (next_name(), [conv.kernel, conv.kernel, channels, conv.channels]);
            let [weight, bias] = builder.layer(&name, &dims, conv.channels, gain);
            Filter { weight, bias, conv }
        };

        Ok(match *layer {
            Layer::Conv(conv) => Self::Conv(filter(conv, SQRT_2)),
            Layer::MaxPool(_) => Self::MaxPool(layer.window().expect("pooling slides")),
            // A gain of 1 keeps a deep chain of sums from growing much.
            Layer::Residual => {
                let conv = Convolution { channels, kernel: 3, stride: 1, padding: 1 };
                Self::Residual([filter(conv, 1.0), filter(conv, 1.0)])
            }
            Layer::Linear(width) => {
                Self::Linear(builder.dense(&next_name(), input.iter().product(), width, SQRT_2))
            }
            Layer::Attention(config) => {
                Self::Attention(SelfAttention::declare(builder, &next_name(), config, input).into())
            }
            Layer::Module(ref source) => {
                let module = builder.module(ModuleRequest {
                    name: next_name(),
                    key: key.into(),
                    source: source.clone(),
                    role: Role::Layer,
                    fields: vec![Field::new("obs", input.iter().product())],
                    dims: input.into(),
                    observed: leaves.map(Leaves::describe),
                    actions: None,
                })?;
                Self::Module(module.deterministic(module.method(0, None)?)?)
            }
            Layer::LayerNorm => {
                let name = next_name();
                let gain =
                    builder.weight(&format!("{name}.gain"), &[channels], Start::Constant(1.0));
                Self::LayerNorm { gain, bias: builder.bias(&name, channels) }
            }
            Layer::Relu => Self::Relu,
            Layer::Tanh => Self::Tanh,
            Layer::Elu => Self::Elu,
        })
    }

    fn forward(&self, x: Tensor) -> Tensor {
        match *self {
            Self::Linear(dense) => dense.forward(x),
            Self::Conv(filter) => filter.forward(x),
            Self::MaxPool([kernel, stride, padding]) => x.max_pool(kernel, stride, padding),
            Self::Residual([first, second]) => x + second.forward(first.forward(x.relu()).relu()),
            Self::Attention(ref attention) => attention.forward(x),
            Self::Module(ref module) => module.call(None, |_, _| x),
            Self::LayerNorm { gain, bias } => x.layer_norm(gain.read(), bias.read()),
            Self::BatchNorm(norm) => norm.forward(x),
            Self::Relu => x.relu(),
            Self::Tanh => x.tanh(),
            Self::Elu => x.relu() + (x.min(0.0).exp() - 1.0),
        }
    }
}

impl Leaves<'_> {
    /// What a PyTorch module is told of a whole observation.
    pub fn describe_all(encodings: &[Encoding]) -> Observed {
        Leaves { root: "obs".into(), encodings: encodings.iter().collect() }.describe()
    }

    fn describe(self) -> Observed {
        let space = (*self.encodings[0].observation).clone();
        let leaves = self.encodings.into_iter().map(Encoding::describe).collect();
        Observed { space, root: self.root, leaves }
    }
}

impl Filter {
    fn forward(&self, x: Tensor) -> Tensor {
        x.conv(self.weight.read(), Some(self.bias.read()), self.conv.stride, self.conv.padding)
    }
}
