//! All that is asked of wgpu: buffers, compiled shaders and a queue.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};

use wgpu::util::DownloadBuffer;
use wgpu::{BindGroup, Buffer, BufferBinding, BufferUsages, ComputePipeline, SubmissionIndex};

use crate::Fault;

/// Along one side of a launch's grid.
const MAX_WORKGROUPS: usize = 65_535;

/// Everything is queued, in order. After a fault nothing more is, and reads give zeros.
pub struct Device {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// By their WGSL.
    pipelines: Mutex<HashMap<String, ComputePipeline>>,
    fault: Arc<OnceLock<Fault>>,
    /// The most bytes in one buffer.
    pub limit: u64,
}

/// A compiled shader with its buffers, ready to be queued any number of times.
pub struct Launch {
    pipeline: ComputePipeline,
    bindings: BindGroup,
    workgroups: usize,
}

impl Device {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self, Fault> {
        let limits = adapter.limits();
        // Shaders index with 32 bits.
        let limit =
            limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into());
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_limits: limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .map_err(|error| fault_of(&error))?;

        // In place of wgpu's handler, which panics.
        let fault = Arc::new(OnceLock::new());
        let first = Arc::clone(&fault);
        device.on_uncaptured_error(Arc::new(move |error| {
            first.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => Fault::OutOfMemory,
                error => fault_of(&error),
            });
        }));
        Ok(Self { device, queue, pipelines: Mutex::default(), fault, limit })
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    pub fn ensure_fits(&self, words: usize) -> Result<(), Fault> {
        let (bytes, limit) = (bytes(words), self.limit);
        if bytes <= limit { Ok(()) } else { Err(Fault::TooLarge { bytes, limit }) }
    }

    pub fn zeros(&self, words: usize) -> Buffer {
        self.record_fault(self.ensure_fits(words));
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes(words.max(1)),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        })
    }

    pub fn write(&self, buffer: &Buffer, start: usize, words: &[u32]) {
        if self.fault().is_none() {
            self.queue.write_buffer(buffer, bytes(start), bytemuck::cast_slice(words));
        }
    }

    /// Waits for all the work so far.
    pub fn read(&self, buffer: &Buffer, start: usize, values: &mut [f32]) {
        if self.fault().is_none() && !values.is_empty() {
            let download = self.download(buffer.slice(bytes(start)..bytes(start + values.len())));
            let copy = |all: DownloadBuffer| bytemuck::cast_slice_mut(values).copy_from_slice(&all);
            self.record_fault(download.map(copy));
        }
        if self.fault().is_some() {
            values.fill(0.0);
        }
    }

    /// Waits until a submission is done, or the latest.
    pub fn wait_for(&self, submission_index: Option<SubmissionIndex>) {
        let waited = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        self.record_fault(waited.map(drop).map_err(|error| fault_of(&error)));
    }

    pub fn prepare<'a>(
        &self,
        shader: &str,
        workgroups: usize,
        buffers: impl Iterator<Item = BufferBinding<'a>>,
    ) -> Launch {
        let pipeline = self.compile(shader);
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(buffer),
        };
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &(0..).zip(buffers).map(entry).collect::<Vec<_>>(),
        });
        Launch { pipeline, bindings, workgroups }
    }

    pub fn submit<'a>(&self, launches: impl Iterator<Item = &'a Launch>) -> SubmissionIndex {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for Launch { pipeline, bindings, workgroups } in launches.filter(|_| self.fault().is_none())
        {
            let lines = workgroups.div_ceil(MAX_WORKGROUPS);
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, &[]);
            pass.dispatch_workgroups(workgroups.div_ceil(lines) as u32, lines as u32, 1);
        }
        drop(pass);
        self.queue.submit([encoder.finish()])
    }

    fn download(&self, part: wgpu::BufferSlice<'_>) -> Result<DownloadBuffer, Fault> {
        let (sender, receiver) = mpsc::channel();
        DownloadBuffer::read_buffer(&self.device, &self.queue, &part, move |download| {
            drop(sender.send(download));
        });
        self.wait_for(None);
        if let Some(fault) = self.fault() {
            return Err(fault.clone());
        }
        // Another thread's wait may be the one that delivers it.
        receiver.recv().map_err(|error| fault_of(&error))?.map_err(|error| fault_of(&error))
    }

    fn compile(&self, shader: &str) -> ComputePipeline {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let compile = || {
            let source = wgpu::ShaderSource::Wgsl(shader.into());
            // SAFETY: every loop ends, and shapes keep every index inside its array, but for the
            // rows of a batch, which `Blocks::cut` checks.
            #[expect(unsafe_code)]
            let module = unsafe {
                self.device.create_shader_module_trusted(
                    wgpu::ShaderModuleDescriptor { label: None, source },
                    wgpu::ShaderRuntimeChecks::unchecked(),
                )
            };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        };
        pipelines.entry(shader.to_owned()).or_insert_with(compile).clone()
    }

    fn record_fault(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.get_or_init(|| fault);
        }
    }
}

pub fn bytes(words: usize) -> u64 {
    4 * words as u64
}

fn fault_of(error: &dyn Error) -> Fault {
    Fault::Driver(error.to_string())
}
