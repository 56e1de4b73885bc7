//! Damaged checkpoints. Most get a new checksum, since otherwise nothing behind it would be reached.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bytemuck::pod_collect_to_vec;
use rollick::{Agent, Memory, NativeEnvironments, Result, Saved};
use rollick_state::{Archive, State};
use safetensors::{Dtype, SafeTensors};

/// The bytes of one change: a place (4), a kind (1) and a value (8).
const EDIT_BYTES: usize = 13;

struct Original {
    file: Vec<u8>,
    description: String,
    arrays: Vec<Array>,
}

#[derive(Clone)]
struct Array {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

/// The stored runs of the library's tests, whose paths start from its folder.
static ORIGINALS: LazyLock<Vec<Original>> = LazyLock::new(|| {
    let formats = ["tests/stored/format-1", "tests/stored/format-2"].map(fs::read_dir);
    let folders = formats.into_iter().flat_map(|all| all.expect("this runs in crates/rollick"));
    let mut folders: Vec<PathBuf> = folders.map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders.iter().map(|folder| Original::read(&folder.join("checkpoint.safetensors"))).collect()
});

/// The first byte picks a stored run, the second what to damage, and the rest say how.
pub fn checkpoint(input: &[u8]) {
    let [run, part, damage @ ..] = input else { return };
    let original = &ORIGINALS[usize::from(*run) % ORIGINALS.len()];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");

    let (mut description, mut arrays) = (original.description.clone(), original.arrays.clone());
    match part % 4 {
        0 => {
            fs::write(&path, spliced(&original.file, damage)).unwrap();
            return drop(open(&path, false));
        }
        1 => description = with_values(&description, damage),
        _ => damage.as_chunks().0.iter().for_each(|edit| edit_array(&mut arrays, edit)),
    }
    Archive::write(&path, &description, &state(&arrays)).unwrap();
    // A changed config may ask for an update of any length.
    _ = open(&path, description == original.description);
}

fn open(path: &Path, trains: bool) -> Result<()> {
    let saved = Saved::checkpoint_at(path)?;
    let mut policy = saved.policy()?;
    let observation = vec![0.0; policy.spaces().observation.size()];
    _ = policy.act_on(&observation, &mut Memory::default());

    let mut config = saved.config()?;
    config.threads = Some(1);
    if crate::is_worth_starting(&config) {
        let mut agent = Agent::restore(&saved, config, &mut NativeEnvironments)?;
        if trains {
            agent.update()?;
            agent.metrics();
        }
    }
    Ok(())
}

impl Original {
    fn read(path: &Path) -> Self {
        let file = fs::read(path).unwrap();
        let mut tensors = SafeTensors::deserialize(&file).unwrap().tensors();
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        let arrays = tensors.into_iter().map(|(name, view)| Array {
            name,
            dtype: view.dtype(),
            shape: view.shape().to_vec(),
            bytes: view.data().to_vec(),
        });
        let (description, arrays) =
            (Archive::read(path).unwrap().description().to_owned(), arrays.collect());
        Self { file, description, arrays }
    }
}

/// Two bytes give a place, one how many bytes to cut there, and the rest take their place.
fn spliced(file: &[u8], damage: &[u8]) -> Vec<u8> {
    let [low, high, cut, inserted @ ..] = damage else { return file.to_vec() };
    let (before, after) =
        file.split_at(usize::from(u16::from_le_bytes([*low, *high])) % file.len());
    [before, inserted, after.get(usize::from(*cut)..).unwrap_or_default()].concat()
}

/// In each line of `damage`, two bytes pick a line of the description, and the rest are its new
/// value. With no rest, the line is dropped.
fn with_values(description: &str, damage: &[u8]) -> String {
    let mut lines: Vec<_> = description.lines().map(str::to_owned).collect();
    for edit in damage.split(|&byte| byte == b'\n') {
        let [low, high, value @ ..] = edit else { continue };
        let index = usize::from(u16::from_le_bytes([*low, *high])) % lines.len();
        lines[index] = match lines[index].split_once('=') {
            Some((key, _)) if !value.is_empty() => format!("{key}={}", value.escape_ascii()),
            _ => String::new(),
        }
        .replace("\\\"", "\"");
    }
    lines.join("\n")
}

fn edit_array(arrays: &mut [Array], edit: &[u8; EDIT_BYTES]) {
    let [which, place] = [0, 2].map(|at| usize::from(u16::from_le_bytes([edit[at], edit[at + 1]])));
    let (array, value) = (&mut arrays[which % arrays.len()], &edit[5..]);
    let width = array.dtype.bitsize() / 8;
    let len = array.bytes.len() / width;

    match edit[4] % 8 {
        0 => array.name.push('x'),
        1 => {
            array.shape = vec![place % (2 * len + 2)];
            array.bytes.resize(array.shape[0] * width, value[0]);
        }
        2 => array.bytes.chunks_mut(width).for_each(|each| each.copy_from_slice(&value[..width])),
        _ if len > 0 => {
            array.bytes[place % len * width..][..width].copy_from_slice(&value[..width])
        }
        _ => {}
    }
}

fn state(arrays: &[Array]) -> State<'_> {
    let mut state = State::default();
    for Array { name, dtype, shape, bytes } in arrays {
        match dtype {
            Dtype::U8 => state.put_shaped(name, shape, &bytes[..]),
            Dtype::U32 => state.put_shaped(name, shape, pod_collect_to_vec::<_, u32>(bytes)),
            Dtype::U64 => state.put_shaped(name, shape, pod_collect_to_vec::<_, u64>(bytes)),
            Dtype::F32 => state.put_shaped(name, shape, pod_collect_to_vec::<_, f32>(bytes)),
            _ => state.put_shaped(name, shape, pod_collect_to_vec::<_, f64>(bytes)),
        }
    }
    state
}
