"""Evolve a PyTorch model's weights, with a whole population in one call. It runs on a GPU too."""

import torch

import evoann

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(torch.nn.Linear(1, 12), torch.nn.Tanh(), torch.nn.Linear(12, 1))
shapes = {name: value.shape for name, value in model.named_parameters()}
inputs = torch.linspace(-3, 3, 200, device=device)[:, None]


def loss(flat):
    parts = flat.split([shape.numel() for shape in shapes.values()])
    weights = {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
    return (torch.func.functional_call(model, weights, inputs) - inputs.sin()).square().mean()


def losses(population):
    return torch.vmap(loss)(torch.as_tensor(population, dtype=torch.float32, device=device)).cpu()


start = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
result = evoann.minimize(losses, start, vectorized=True, budget=20_000)
torch.nn.utils.vector_to_parameters(torch.as_tensor(result.x).float(), model.parameters())
print(f"Mean squared error {result.fun:.2g} after {result.nfev:,} evaluations.")
