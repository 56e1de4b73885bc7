//! How networks are chosen from the spaces, declared and refused.

use rollick::env::{Batch, DType, Kind, Leaf, Observation, Simulation, Space, Spaces, Transition};
use rollick::{Agent, Design, Memory, Policy, Random, Simulated};

use crate::{config, refusal, trained_on};

/// Shows zeros of any space.
#[derive(Clone)]
struct Blank(Space);

impl Simulation for Blank {
    type State = u8;

    fn spaces(&self) -> Spaces {
        Spaces { observation: self.0.clone(), action: Space::discrete(2) }
    }

    fn start(&self, _: &mut Random) -> u8 {
        0
    }

    fn step(&self, _: &mut u8, _: &[f32], _: &mut Random) -> Transition {
        Transition { reward: 1.0, terminated: true }
    }

    fn observe(&self, _: &u8, _: Observation<'_>) {}
}

fn image(dtype: DType, shape: &[usize]) -> Space {
    let kind = Kind::Box { low: vec![0.0], high: vec![255.0] };
    Space::Leaf(Leaf { dtype, shape: shape.into(), kind })
}

fn camera_and_joints() -> Space {
    let parts = [
        ("Camera", image(DType::Bool, &[5, 5, 2])),
        ("joints", Space::floats(&[0.0; 3], &[1.0; 3])),
    ];
    Space::dict(parts)
}

fn design(space: &Space, settings: &str) -> Design {
    Design::new(config(&format!("env.id=blank; {settings}")), &mut Simulated(Blank(space.clone())))
        .unwrap()
}

fn policy(space: &Space, settings: &str) -> Policy {
    let config = config(&format!("env.id=blank; algo.n_steps=2; {settings}"));
    Agent::new(config, &mut Simulated(Blank(space.clone()))).unwrap().policy().clone()
}

/// The actor's last hidden layer after each of some frames.
fn features(policy: &mut Policy, frames: &[&[u8]]) -> Vec<f32> {
    let (mut memory, mut features) = (Memory::default(), Vec::new());
    for frame in frames {
        let mut batch = Batch::zeros(&policy.spaces().observation, 1);
        batch.observation(0).bytes(0).copy_from_slice(frame);
        features = policy.features(&batch, &memory).unwrap().into();
        policy.act(&batch, &mut memory).unwrap();
    }
    features
}

#[test]
fn what_is_chosen_for_an_image_is_printed_and_saved_and_can_be_overridden() {
    use DType::{Bool, Uint8};
    let cases: [(_, &[usize], _, _, _); 7] = [
        (Uint8, &[3, 64, 64], "", "64×64 image with channels first (3), as pixels", "nature_cnn"),
        (Uint8, &[64, 64, 3], "", "64×64 image with channels last (3), as pixels", "nature_cnn"),
        (Uint8, &[32, 40], "", "32×40 image with channels last (1), as pixels", "small_cnn"),
        (Bool, &[10, 10, 10], "", "10×10 image with channels last (10), unscaled", "small_cnn"),
        (Uint8, &[7, 7, 3], "", "7×7 image with channels last (3), normalised by", "small_cnn"),
        (Uint8, &[7, 7, 3], "network.pixels=true", "last (3), as pixels", "small_cnn"),
        (
            Uint8,
            &[7, 7, 3],
            "network.channels=first",
            "7×3 image with channels first (7)",
            "small_cnn",
        ),
    ];

    for (dtype, shape, change, reading, encoder) in cases {
        let design = design(&image(dtype, shape), change);
        let saved = design.config().to_toml();
        assert!(design.to_string().contains(reading), "{design}");
        assert!(saved.contains(&format!("encoder = \"{encoder}\"")), "{saved}");
        assert_eq!(saved.contains("pixels = true"), reading.contains("pixels"));
        assert_eq!(saved.contains("channels = \"first\""), reading.contains("first"));
    }
}

#[test]
fn either_channel_order_gives_the_network_the_same_stacked_pixels() {
    let bare = "network.encoder=mlp; network.hidden=[]; network.pixels=true; env.frame_stack=2";
    let last: [&[u8]; 2] = [&[1, 5, 2, 6, 3, 7], &[11, 15, 12, 16, 13, 17]];
    let first: [&[u8]; 2] = [&[1, 2, 3, 5, 6, 7], &[11, 12, 13, 15, 16, 17]];
    let expected = [1, 5, 11, 15, 2, 6, 12, 16, 3, 7, 13, 17];

    for (order, shape, frames) in [("last", [1, 3, 2], last), ("first", [2, 1, 3], first)] {
        let mut policy =
            policy(&image(DType::Uint8, &shape), &format!("{bare}; network.channels={order}"));
        let seen: Vec<_> =
            features(&mut policy, &frames).iter().map(|x| (255.0 * x).round() as u8).collect();
        assert_eq!(seen, expected);
    }
}

#[test]
fn booleans_are_not_divided_by_255() {
    let mut policy =
        policy(&image(DType::Bool, &[2, 2, 1]), "network.encoder=mlp; network.hidden=[]");
    assert_eq!(features(&mut policy, &[&[1, 0, 0, 1]]), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn each_encoder_has_the_layers_of_its_paper() {
    let count = |encoder: &str| {
        let design =
            design(&image(DType::Uint8, &[64, 64, 3]), &format!("network.encoder={encoder}"));
        design.parameter_count()
    };
    let (conv, heads) =
        (|from: usize, to: usize| (9 * from + 1) * to, |width: usize| 3 * (width + 1));
    let impala =
        conv(3, 16) + 4 * conv(16, 16) + conv(16, 32) + 9 * conv(32, 32) + (8 * 8 * 32 + 1) * 256;

    assert_eq!(count("Small_CNN"), conv(3, 16) + (62 * 62 * 16 + 1) * 128 + heads(128));
    assert_eq!(count("impala_cnn"), impala + heads(256));
}

#[test]
fn each_key_can_have_its_own_network_and_the_critic_its_own_keys() {
    let settings = "network.encoders={Camera=[{Conv={channels=4, kernel='3'}}, 'ReLU'], joints=[{linear=6e0}]};
        network.keys=['joints']; network.hidden=[7]; network.critic={hidden=[]}";
    let summary = design(&camera_and_joints(), settings).to_string();
    let weights = [
        "policy.actor.obs.joints.0.weight: [6, 3]",
        "policy.actor.0.weight: [7, 6]",
        "policy.critic.obs.Camera.0.weight: [3, 3, 2, 4]",
        "policy.critic.head.weight: [1, 42]",
    ];
    assert!(weights.iter().all(|weight| summary.contains(weight)), "{summary}");
    assert!(!summary.contains("actor.obs.Camera"));
    assert_eq!(policy(&camera_and_joints(), settings).leaves_read(), [false, true]);
}

#[test]
fn a_settled_config_repeats_the_run_and_a_policy_file_holds_the_whole_network() {
    let choices = [
        "",
        "network.critic=gap; network.memory={kind='gru', size=3}",
        "network.keys=['joints']; network.critic={layers=[{linear=2}, 'layer_norm']}",
        "network.keys=['Camera']; network.layers=[{conv={channels=2, kernel=2}}, {max_pool={kernel=2}}]",
        "network.encoders={Camera='impala_cnn'}; network.critic={share_encoder=true, hidden=[2]}",
    ];
    for choice in choices {
        let environments = &mut Simulated(Blank(camera_and_joints()));
        let mut agent =
            trained_on(environments, &format!("env.id=blank; steps=8; algo.n_steps=8; {choice}"));
        let saved = rollick::Settings::from_toml(&agent.config().to_toml(), "saved").unwrap();
        let again = Design::new(saved.resolve().unwrap(), environments).unwrap();
        assert_eq!(again.config(), agent.config());

        let file = tempfile::NamedTempFile::new().unwrap();
        agent.policy().save(&file).unwrap();
        assert!(
            Policy::load(&file).unwrap().parameters().eq(agent.policy().parameters()),
            "{choice}"
        );
    }
}

#[test]
fn a_network_that_cannot_work_is_refused_by_name() {
    let (small, dict) = (image(DType::Bool, &[10, 10, 4]), camera_and_joints());
    let cases = [
        (&small, "network.encoder=nature_cnn", "network.encoder", "too small"),
        (&small, "network.encoder=resnet", "network.encoder", "nature_cnn"),
        (&small, "network.critic=gap; network.encoder=mlp", "network.critic", "gap"),
        (&small, "network.critic={hiden=[3]}", "unknown key", "\"hidden\"?"),
        (&small, "network.pixels=true", "network.pixels", "booleans"),
        (&small, "network.layers=['rellu']", "network.layers", "\"relu\"?"),
        (&small, "network.layers=['linear']", "network.layers", "{ linear ="),
        (&small, "network.layers=[{linear=0}]", "network.layers", "from 1"),
        (&small, "network.layers=[{conv={channels=2}}]", "network.layers", "kernel"),
        (
            &small,
            "network.layers=[{conv={channels=2, kernel=3, stride=0}}]",
            "network.layers",
            "strides",
        ),
        (&small, "network.layers=[{max_pool={kernel=2, padding=2}}]", "network.layers", "pads"),
        (&small, "network.layers=[{linear=4}, 'residual']", "network.layers", "layer 2"),
        (&small, "network.layers=['residual']; network.memory={}", "network.layers", "encoder"),
        (&dict, "network.keys=['camera']", "network.keys", "\"Camera\"?"),
        (&dict, "network.keys=[]", "network.keys", "at least one"),
        (
            &dict,
            "network.keys=['joints']; network.encoders={Camera='small_cnn'}",
            "network.encoders",
            "nothing",
        ),
        (&dict, "network.encoders={joints='small_cnn'}", "network.encoders.joints", "image"),
    ];
    for (space, change, key, reason) in cases {
        let error =
            refusal(&mut Simulated(Blank(space.clone())), &format!("env.id=blank; {change}"));
        assert!(error.starts_with(key) && error.contains(reason), "{change}: {error}");
    }
}
