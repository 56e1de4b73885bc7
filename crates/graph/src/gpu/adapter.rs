//! The GPUs of this machine.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use pollster::block_on;
use wgpu::{Backends, DeviceType, Instance, InstanceDescriptor};

use super::device::Device;
use crate::Fault;

/// A GPU, or a driver that imitates one, as Vulkan, Metal or Direct3D 12 offers it.
pub struct Adapter {
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    /// Executors share a device, and so the shaders that it has compiled.
    device: Mutex<Option<Arc<Device>>>,
}

impl Adapter {
    /// Every adapter: separate cards first, and software last.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
            let instance = Instance::new(InstanceDescriptor {
                backends: Backends::PRIMARY,
                flags: wgpu::InstanceFlags::empty(),
                ..InstanceDescriptor::new_without_display_handle()
            });
            let found = block_on(instance.enumerate_adapters(Backends::PRIMARY)).into_iter();
            let mut all: Vec<_> = found
                .map(|adapter| Adapter {
                    info: adapter.get_info(),
                    adapter,
                    device: Mutex::default(),
                })
                .collect();
            all.sort_by_key(|each| {
                (each.is_software(), each.info.device_type != DeviceType::DiscreteGpu)
            });
            all
        });
        &ALL
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Whether it really computes on the CPU.
    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    pub(super) fn open(&self) -> Result<Arc<Device>, Fault> {
        let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        match device.as_ref().filter(|device| device.fault().is_none()) {
            Some(device) => Ok(device.clone()),
            None => Ok(device.insert(Device::open(&self.adapter)?.into()).clone()),
        }
    }
}
