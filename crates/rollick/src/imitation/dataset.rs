//! Where a run's demonstrations come from, and how they are split and cut for training.

use std::fs::{self, File};
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use rand::seq::SliceRandom;
use rollick_env::{Batch, Spaces};
use rollick_state::stream;

use super::demonstrations::Demonstrations;
use super::table::Table;
use super::{MAX_BYTES, csv, npz};
use crate::learning::Checksum;
use crate::machine::ensure_fits;
use crate::settings::check;
use crate::{Context, Error, Result};

/// What stands for demonstrations that the program supplies.
const GIVEN: &str = "given";
const KEY: &str = "algo.dataset";

/// It is read when it is first needed, so that a saved run opens without it.
pub struct Dataset {
    path: String,
    /// The share of the episodes that is held out.
    validation: f64,
    seed: u64,
    sequence_length: usize,
    needs_episodes: bool,
    uses_masks: bool,
    spaces: Spaces,
    loaded: Option<Split>,
    pub checksum: Checksum,
}

pub struct Split {
    pub demonstrations: Demonstrations,
    pub training: Vec<Chunk>,
    pub validation: Vec<Chunk>,
}

/// Rows that are trained on together. In a list, each one follows the one before it in its episode.
#[derive(Clone)]
pub struct Chunk {
    pub rows: Range<usize>,
    /// Its episode's first row.
    pub origin: usize,
}

impl Dataset {
    pub fn new(path: &str, validation: f64, context: Context<'_>, spaces: &Spaces) -> Self {
        let Context { seed, env, network, .. } = context;
        Self {
            path: path.to_owned(),
            validation,
            seed,
            sequence_length: network.sequence_length(),
            needs_episodes: network.memory.is_some() || env.frame_stack > 1,
            uses_masks: env.action_masks,
            spaces: spaces.clone(),
            loaded: None,
            checksum: Checksum::default(),
        }
    }

    /// Whether it has been read, and has masks that training uses.
    pub fn has_masks(&self) -> bool {
        self.loaded.as_ref().is_some_and(|own| own.demonstrations.observations.masks().is_some())
    }

    /// Reads a dataset that is a file.
    pub fn load(&mut self) -> Result<()> {
        if self.loaded.is_some() || self.path == GIVEN {
            return Ok(());
        }
        let path = Path::new(&self.path);
        let demonstrations = read(path).and_then(|table| Demonstrations::new(&table, &self.spaces));
        self.split(demonstrations.map_err(|problem| Error::unreadable(path, problem))?)
    }

    /// Takes the bytes of an NPZ archive.
    pub fn supply(&mut self, archive: &[u8]) -> Result<()> {
        let problem = format!("must be {GIVEN:?} for a program to supply it, not {:?}", self.path);
        check::that(self.path == GIVEN, KEY, problem)?;
        let table = npz::read(Cursor::new(archive));
        let demonstrations = table.and_then(|table| Demonstrations::new(&table, &self.spaces));
        self.split(
            demonstrations
                .map_err(|problem| Error::setting(KEY, format_args!("is unusable: {problem}")))?,
        )
    }

    pub fn get(&mut self) -> Result<&Split> {
        self.load()?;
        let problem = "was given by a program, and is never stored; pass it again to rollick.load";
        self.loaded.as_ref().ok_or_else(|| Error::setting(KEY, problem))
    }

    /// Whole episodes are held out, since neighbouring steps are nearly alike.
    fn split(&mut self, mut demonstrations: Demonstrations) -> Result<()> {
        let problem = "does not say where episodes begin, which memory and stacked frames need; add episode_starts, or a column called episode";
        check::that(demonstrations.episodes.is_some() || !self.needs_episodes, KEY, problem)?;
        self.checksum.confirm(KEY, &self.path, &demonstrations.as_arrays())?;
        if !self.uses_masks {
            demonstrations.observations.clear_masks();
        }

        let single_rows =
            || (0..demonstrations.observations.copies()).map(|row| row..row + 1).collect();
        let mut episodes = demonstrations.episodes.clone().unwrap_or_else(single_rows);
        episodes.shuffle(&mut stream(self.seed, "validation"));
        let (validation, training) =
            episodes.split_at((self.validation * episodes.len() as f64) as usize);

        let len = self.sequence_length;
        let cut = |episode: &Range<usize>| {
            let Range { start: origin, end } = *episode;
            (origin..end)
                .step_by(len)
                .map(move |start| Chunk { rows: start..end.min(start + len), origin })
        };
        let [training, validation] =
            [training, validation].map(|part| part.iter().flat_map(cut).collect());
        self.loaded = Some(Split { demonstrations, training, validation });
        Ok(())
    }
}

impl Demonstrations {
    /// Writes what a policy sees at `row` of a chunk: its stacked frames, and its mask.
    pub fn stack(&self, chunk: &Chunk, row: usize, stacks: &mut Batch, place: usize) {
        let copies = stacks.copies();
        stacks.put_mask(place, self.observations.view(row));
        for (leaf, values) in stacks.leaves_mut().iter_mut().enumerate() {
            let (bytes, frame) =
                (values.as_bytes_mut(), self.observations.view(row).bytes(leaf).len());
            let size = bytes.len() / copies;
            for (age, slot) in bytes[place * size..][..size].rchunks_mut(frame).enumerate() {
                let earlier = row.saturating_sub(age).max(chunk.origin);
                slot.copy_from_slice(self.observations.view(earlier).bytes(leaf));
            }
        }
    }
}

fn read(path: &Path) -> Result<Table, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err(
            "it is not a file; for a Minari dataset, pass that to rollick.BC in Python".into()
        );
    }
    if metadata.len() > MAX_BYTES {
        return Err(format!("it has {} bytes, and the limit is {MAX_BYTES}", metadata.len()));
    }

    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npz") => npz::read(File::open(path).map_err(|error| error.to_string())?),
        Some("csv" | "tsv" | "txt") => {
            ensure_fits(4 * u128::from(metadata.len()), "its rows")
                .map_err(|error| error.to_string())?;
            csv::read(
                &fs::read_to_string(path)
                    .map_err(|error| format!("{error}; save it as CSV UTF-8"))?,
            )
        }
        _ => Err("demonstrations are an .npz or a .csv file".into()),
    }
}
