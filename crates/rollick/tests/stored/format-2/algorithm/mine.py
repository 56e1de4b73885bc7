import torch
from torch import nn

from rollick.torch import Algorithm, Target, Update


class Mine(Algorithm):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.actor, self.critic = nn.Linear(3, 1), nn.Bilinear(3, 1, 1)
        self.target = Target(self.critic, tau=0.1)

    def act(self, obs, deterministic):
        action = self.actor(obs).tanh()
        return action if deterministic else action + 0.1 * torch.randn_like(action)

    def critic_loss(self, batch):
        following = self.target(batch.next_obs, self.act(batch.next_obs, False))[:, 0].detach()
        error = self.critic(batch.obs, batch.action)[:, 0] - batch.reward
        return (error - batch.discount * following).square()

    def actor_loss(self, batch):
        return -self.critic(batch.obs, self.act(batch.obs, True)).mean()

    def updates(self):
        return [Update(self.critic_loss, self.critic), Update(self.actor_loss, self.actor, every=2)]


class Surprise(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = nn.Linear(3, 3)

    def reward(self, batch):
        return (self.model(batch.obs) - batch.next_obs).square().mean(1)

    loss = reward


def smooth(batch, policy):
    return (policy(batch.obs + 0.1 * torch.randn_like(batch.obs)).mode - batch.action).square()
