//! All that is asked of CubeCL: memory, a queue, compiled shaders and matrix products.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cubecl::bytes::Bytes;
use cubecl::client::Client;
use cubecl::future::block_on;
use cubecl::ir::settings::Dim3;
use cubecl::ir::{AddressType, ElemType, FloatKind, Scope, UIntKind};
use cubecl::prelude::{
    CubeCount, CubeKernel, ExecutionMode, KernelDefinition, KernelId, KernelMetadata,
    KernelSettings, PrecompiledSource, TensorBinding,
};
pub use cubecl::server::Handle;
use cubecl::server::KernelArguments;
use cubecl::wgpu::wgpu::{self, Features};
use cubecl::wgpu::{RuntimeOptions, WgpuSetup, try_init_device};
use cubek_matmul::definition::MatmulElems;
use cubek_matmul::multi_level::Strategy;
use cubek_std::InputBinding;

use super::shader::{ENTRY_POINT, WORKGROUP_SIZE};
use super::work::Product;
use crate::Fault;

const FLOAT: ElemType = ElemType::Float(FloatKind::F32);
const MAX_WORKGROUPS: usize = 65_535;

/// Everything is queued, in order. After a fault nothing more is, and reads give nothing.
#[derive(Clone)]
pub struct Device {
    client: Client,
    fault: Arc<OnceLock<Fault>>,
    /// The most bytes in one buffer.
    pub limit: u64,
}

impl Device {
    pub fn open(instance: &wgpu::Instance, adapter: &wgpu::Adapter) -> Result<Self, Fault> {
        let unwanted = Features::all_experimental_mask() | Features::MAPPABLE_PRIMARY_BUFFERS;
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() - unwanted,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .map_err(|error| fault_of(&error))?;

        let (instance, adapter, backend) =
            (instance.clone(), adapter.clone(), adapter.get_info().backend);
        let setup = WgpuSetup { instance, adapter, device: device.clone(), queue, backend };
        let registered = RuntimeOptions::try_default().and_then(|all| try_init_device(setup, all));
        let mut client =
            cubecl::Device::from(registered.map_err(|error| fault_of(&error))?).client();
        let stream = client.empty(4).stream;
        // SAFETY: this only puts the work of all threads in one queue, which keeps it in order.
        #[expect(unsafe_code)]
        unsafe {
            client.set_stream(stream);
        }

        // In place of CubeCL's handler, which panics when memory runs out.
        let fault = Arc::new(OnceLock::new());
        let first = Arc::clone(&fault);
        device.on_uncaptured_error(Arc::new(move |error| {
            first.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => Fault::OutOfMemory,
                error => fault_of(&error),
            });
        }));

        // Shaders index with 32 bits.
        let limit = client.properties().memory.max_page_size.min(u32::MAX.into());
        Ok(Self { client, fault, limit })
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    pub fn ensure_fits(&self, words: usize) -> Result<(), Fault> {
        let (bytes, limit) = (4 * words as u64, self.limit);
        if bytes <= limit { Ok(()) } else { Err(Fault::TooLarge { bytes, limit }) }
    }

    pub fn create(&self, words: Vec<u32>) -> Handle {
        self.client.create(Bytes::from_elems(words))
    }

    /// A buffer that holds anything.
    pub fn reserve(&self, words: usize) -> Handle {
        self.record_fault(self.ensure_fits(words));
        self.client.empty(4 * words)
    }

    pub fn write(&self, buffer: &Handle, start: usize, words: Vec<u32>) {
        if self.fault().is_none() && !words.is_empty() {
            self.client.write(&part(buffer, start..start + words.len()), Bytes::from_elems(words));
        }
    }

    /// Waits for all the work so far.
    pub fn read(&self, buffer: &Handle, start: usize, values: &mut [f32]) {
        let part = part(buffer, start..start + values.len());
        if self.fault().is_none() && !values.is_empty() {
            let copy = |bytes: Bytes| bytemuck::cast_slice_mut(values).copy_from_slice(&bytes);
            self.record_fault(
                self.client.read_one(part).map(copy).map_err(|error| fault_of(&error)),
            );
        }
        if self.fault().is_some() {
            values.fill(0.0);
        }
    }

    pub fn wait(&self) {
        self.record_fault(block_on(self.client.sync()).map_err(|error| fault_of(&error)));
    }

    /// Gives the memory of dropped buffers back to the driver.
    pub fn release_unused_memory(&self) {
        self.record_fault(self.client.memory_cleanup().map_err(|error| fault_of(&error)));
    }

    pub fn launch(&self, shader: &Shader, threads: usize, buffers: impl Iterator<Item = Handle>) {
        let groups = threads.div_ceil(WORKGROUP_SIZE);
        let lines = groups.div_ceil(MAX_WORKGROUPS);
        let count = CubeCount::Static(groups.div_ceil(lines) as u32, lines as u32, 1);
        let arguments = KernelArguments::new().with_buffers(buffers.map(Handle::binding).collect());
        self.client.launch(Box::new(shader.clone()), count, arguments);
    }

    /// Each of the operands and the result is a buffer, and the float at which it starts.
    pub fn multiply(&self, product: Product, [left, right, out]: [(Handle, usize); 3]) {
        let Product { batches, sizes: [m, k, n], transposed } = product;
        let matrices = |(buffer, start): (Handle, usize), [rows, columns]: [usize; 2], swap| {
            let part = part(&buffer, start..start + batches * rows * columns);
            let strides =
                if swap { [rows * columns, 1, rows] } else { [rows * columns, columns, 1] };
            // SAFETY: these strides stay inside the part, and `part` checked that it is in bounds.
            #[expect(unsafe_code)]
            unsafe {
                TensorBinding::from_raw_parts(part, strides.into(), [batches, rows, columns].into())
            }
        };

        // Named outright, because tuning would let timing choose the order of a sum.
        let launched = cubek_matmul::launch::launch_ref(
            &Strategy::SimpleUnit(Default::default()).into(),
            &self.client,
            InputBinding::new(matrices(left, [m, k], transposed[0]), FLOAT),
            InputBinding::new(matrices(right, [k, n], transposed[1]), FLOAT),
            matrices(out, [m, n], false),
            &mut MatmulElems::from_single_dtype(FLOAT),
        );
        self.record_fault(launched.map_err(|error| Fault::Driver(error.to_string())));
    }

    fn record_fault(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.get_or_init(|| fault);
        }
    }
}

fn part(buffer: &Handle, words: Range<usize>) -> Handle {
    let [start, end] = [words.start, words.end].map(|word| 4 * word as u64);
    let after = buffer.size_in_used().checked_sub(end).expect("a range inside the buffer");
    buffer.clone().offset_start(start).offset_end(after)
}

fn fault_of(error: &dyn Error) -> Fault {
    Fault::Driver(error.to_string())
}

/// WGSL, which CubeCL compiles on first use.
#[derive(Clone)]
pub struct Shader {
    text: Arc<str>,
    hash: u64,
}

impl Shader {
    pub fn new(text: String) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self { text: text.into(), hash: hasher.finish() }
    }
}

impl KernelMetadata for Shader {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>().info(self.hash).mode(ExecutionMode::Unchecked)
    }

    fn address_type(&self) -> ElemType {
        ElemType::UInt(UIntKind::U32)
    }
}

impl CubeKernel for Shader {
    fn define(&self) -> KernelDefinition {
        let workgroup = Dim3::new_1d(WORKGROUP_SIZE as u32);
        let settings = KernelSettings::new(workgroup, ExecutionMode::Unchecked, AddressType::U32);
        KernelDefinition { body: Scope::root(settings.clone()), settings, info: Default::default() }
    }

    fn source(&self) -> Option<PrecompiledSource> {
        let (source, entrypoint_name) = (self.text.to_string(), ENTRY_POINT.into());
        Some(PrecompiledSource { source, entrypoint_name, lang: "wgsl" })
    }
}
