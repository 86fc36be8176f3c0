"""A user's PyTorch module as a function of a genome: its genes, its modes and its randomness."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import reduce
from math import ceil, prod, sqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _NormBase
from torch.overrides import TorchFunctionMode

from evoann.errors import InputError
from evoann.training.encoding import Encoding

_USUAL_UNIT = 16
"""The learners' default steps suit a unit with this many weights."""
_FIRST_SPREAD = 0.03
_FAR_OFF = 2
"""First weights are rescaled if their squared error is over this many times the mean's."""
_EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)
_CACHE_NUMBERS = 2**22
"""On a CPU, one call of the module may produce about this many numbers, over all its layers."""
_SMALLEST_BLOCK = 256
"""Examples go through the module in blocks. A batch of up to this many is never divided."""

# torch has one generator for each device, which threads would otherwise seed for each other.
_generator_lock = threading.RLock()


def device_named(name: Any) -> torch.device:
    try:
        device = torch.empty(0, device=name).device  # This turns "cuda" into "cuda:0".
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"PyTorch cannot use the device {name!r}: {cause}") from None
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"The device must be 'cpu' or a CUDA device, not {name!r}.")
    return device


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for the block, and then put them back as they were.

    `torch.manual_seed` is too slow to call for each batch, and it seeds every GPU.
    """
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    with _generator_lock:
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)


def _copy_on(device: torch.device, module: nn.Module) -> nn.Module:
    """`to` also packs a recurrent layer's copied weights together again, as cuDNN needs them."""
    return deepcopy(module).to(device)


def _fresh_module(build: Callable[[], Any], seed: int, sample: Tensor) -> tuple[nn.Module, Any]:
    """A module of our own from a seeded `build`, and the type in which it takes `sample`."""
    with seeded(seed, sample.device), torch.no_grad():
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            module = build()
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
        if not isinstance(module, nn.Module):
            raise InputError(f"build() must return an nn.Module, not {type(module).__name__}.")
        if isinstance(module, torch.jit.ScriptModule):
            raise InputError("build() must return a plain nn.Module, without torch.jit.")
        module = _copy_on(sample.device, module)  # `build` may return one that the user keeps.
        return module, _input_type(module, sample)


def _input_type(module: nn.Module, sample: Tensor) -> torch.dtype:
    """Integers stay integers if the module takes them, as an embedding does.

    The trial run also gives lazy layers their weights.
    """
    floats = (x.dtype for x in module.parameters() if x.is_floating_point())
    types = [next(floats, torch.float32)]
    if not sample.is_floating_point():
        types.insert(0, torch.bool if sample.dtype == torch.bool else torch.int64)
    failures = []
    with _in_mode(module, training=[]):
        for dtype in types:
            try:
                module(sample.to(dtype, copy=True))
            except (RuntimeError, IndexError, ValueError, TypeError) as error:
                failures.append(error)
            else:
                return dtype
    raise InputError(
        f"The module cannot take a batch of X, of shape {tuple(sample.shape)}: "
        + " As floats: ".join(map(str, failures))
    ) from failures[0]


@contextmanager
def _in_mode(module: nn.Module, training: list[nn.Module]) -> Iterator[None]:
    """Put the layers in `training` in training mode, and all the others in evaluation mode."""
    before = {layer: layer.training for layer in module.modules()}
    try:
        module.eval()
        for layer in training:
            layer.training = True
        yield
    finally:
        for layer, was_training in before.items():
            layer.training = was_training


def _trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    """The parameters that are not frozen. One that several layers share is listed once."""
    return {name: x for name, x in module.named_parameters() if x.requires_grad}


def _step_scales(module: nn.Module, last_layer: list[str], spread: float) -> np.ndarray:
    """For each weight, sqrt(16 / the number of weights of its unit, the bias included).

    Equal changes of the genes then move the net inputs of wide and narrow layers equally far.
    The parameters of the last layer take steps that are `spread` times as long.
    """
    scales = []
    for name, weights in _trainable(module).items():
        layer = module.get_submodule(name.rpartition(".")[0])
        # A bias moves as the matrix beside it does.
        matrices = [x for x in (weights, *layer.parameters(recurse=False)) if x.ndim > 1]
        unit = prod(matrices[0].shape[1:]) + 1 if matrices else _USUAL_UNIT
        if isinstance(layer, _EMBEDDINGS):
            unit = 1  # Each output is one entry of the table.
        scale = sqrt(_USUAL_UNIT / unit) * (spread if name in last_layer else 1)
        scales.append(np.full(weights.numel(), scale, np.float32))
    return np.concatenate(scales)


def _places(module: nn.Module) -> dict[str, str]:
    """For each attribute that holds a trainable parameter, the name of that parameter.

    A layer that is used twice is listed once. `functional_call` would list it twice if it were
    left to tie the weights, and would then fail to put the layer's own weights back.
    """
    names = {id(x): name for name, x in _trainable(module).items()}
    return {
        place: names[id(x)]
        for prefix, layer in module.named_modules()
        for place, x in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
        if x.requires_grad
    }


def _padding_rows(module: nn.Module) -> dict[str, tuple[int, Tensor]]:
    """By parameter, the index and the values of an embedding's `padding_idx` row.

    No gradient changes that row, so evolution must not either. If another layer shares the
    parameter, gradients do reach it.
    """
    owners = Counter(_places(module).values())
    return {
        name: (layer.padding_idx, layer.weight[layer.padding_idx].detach().clone())
        for name, count in owners.items()
        if isinstance(layer := module.get_submodule(name.rpartition(".")[0]), _EMBEDDINGS)
        and layer.padding_idx is not None
        and count == 1
        and module.get_parameter(name) is layer.weight
    }


class _Tracer(TorchFunctionMode):
    """Follows the calls that a module makes to torch's functions."""

    count = 0
    """How many numbers they have returned, which is a measure of the module's memory."""
    has_pooled = False
    last_parameters: frozenset[int] = frozenset()
    """The ids of the parameters in the last call that had any."""
    probabilities: Tensor | None = None
    """The result of the last sigmoid or softmax."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.has_pooled |= func is functional.max_pool2d
        if parameters := frozenset(id(x) for x in args if isinstance(x, nn.Parameter)):
            self.last_parameters = parameters
        if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_", "softmax"):
            self.probabilities = result
        parts = result if isinstance(result, tuple) else (result,)
        self.count += sum(part.numel() for part in parts if isinstance(part, Tensor))
        return result


class QuickPooling(TorchFunctionMode):
    """Takes 2-D max pooling as the maximum of strided views, which gives the same values.

    PyTorch's CPU kernel also finds where each maximum lies, which only a gradient needs. In a small
    convolutional network, that takes longer than all the other layers together.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_max_pool if func is functional.max_pool2d else func)(*args, **(kwargs or {}))


def _max_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    if padding != 0 or dilation != 1 or ceil_mode:
        return functional.max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode)
    sizes, steps = (np.broadcast_to(x, 2).tolist() for x in (kernel_size, stride or kernel_size))
    for axis, size, step in zip((-2, -1), sizes, steps, strict=True):
        first, *others = input.unfold(axis, size, step).unbind(-1)
        input = reduce(torch.maximum, others, first) if others else first.clone()
    return input


class Network(Encoding):
    """One repeat's module, with the examples `X`. A gene is a weight divided by its step scale.

    It holds two copies of the module. Searches run the first in training mode, where batch
    normalisation uses each batch's own statistics and keeps none. The second is the result: it gets
    the running statistics of the training examples, and runs in evaluation mode.
    """

    dtype = np.float32

    def __init__(
        self,
        build: Callable[[], Any],
        X: np.ndarray,
        device: Any,
        seed: int,
        quantities: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """`quantities` are a regression's training rows, and their targets (rows, outputs)."""
        self.build, self.seed, self.device = build, seed, device_named(device)
        self.examples = torch.from_numpy(np.require(X, requirements=["C", "W"])).to(self.device)
        self.sample = self.examples[:4]
        self.result, self.input_type = _fresh_module(build, seed, self.sample)
        if not _trainable(self.result):
            raise InputError("The module has no weights to train: it has none, or all are frozen.")
        if not all(isinstance(x, Tensor) for x in self.result.state_dict().values()):
            raise InputError(
                "The module's state_dict holds more than tensors, so it cannot be stored."
            )
        self.first_buffers = {name: x.clone() for name, x in self.result.named_buffers()}
        self.trainee = _copy_on(self.device, self.result)
        for layer in self.trainee.modules():
            if isinstance(layer, _NormBase) and layer.training:
                layer.track_running_stats = False
                layer.running_mean = layer.running_var = layer.num_batches_tracked = None
        self.parameters, self.places = _trainable(self.trainee), _places(self.trainee)
        self.sizes = [x.numel() for x in self.parameters.values()]
        self.padding_rows = _padding_rows(self.trainee)
        self._try_out()
        self.spread = 1.0
        """The size of the changes that the outputs need, which the last layer's steps follow."""
        self._centre: np.ndarray | None = None
        """The targets' means, if the first weights are rescaled to them."""
        if quantities:
            self._suit(*quantities)
        scales = _step_scales(self.result, self.last_layer, self.spread)
        self.scales = torch.from_numpy(scales).to(self.device)
        self.start = self._genome_of(self.result)
        self.n_genes = len(self.start)
        # The scales have evened out the layers, so learners are shown units of the usual size.
        units = ceil(self.n_genes / _USUAL_UNIT)
        self.unit_bounds = np.linspace(0, self.n_genes, units + 1).round().astype(np.int64)

    @torch.no_grad()
    def _try_out(self) -> None:
        """Find the shape of the outputs, the memory used, and what else a run in training does."""
        module = _copy_on(self.device, self.result)
        inputs = self.sample.to(self.input_type, copy=True)
        with seeded(0, self.device):
            before = self._generator_states()
            with _Tracer() as tracer:
                outputs = module(inputs)
            self.is_random = not torch.equal(before, self._generator_states())
        if not isinstance(outputs, Tensor) or outputs.shape[:1] != inputs.shape[:1]:
            raise InputError("The module must return one tensor, with a row for each example.")
        self.output_shape, self.output_type = outputs.shape[1:], outputs.dtype
        self.gives_probabilities = tracer.probabilities is not None and torch.equal(
            tracer.probabilities.flatten(), outputs.flatten()
        )
        """Whether the module ends in a sigmoid or a softmax."""
        self.last_layer = [
            name for name, x in module.named_parameters() if id(x) in tracer.last_parameters
        ]
        self.statistics = [
            name
            for name, x in module.named_buffers()
            if name in self.first_buffers and not torch.equal(x, self.first_buffers[name])
        ]
        """The names of the buffers that training mode changes."""
        self.own_statistics = [x for x, _ in self.trainee.named_buffers() if x in self.statistics]
        self.example_numbers = (tracer.count + inputs.numel()) // len(inputs)
        pools_on_cpu = tracer.has_pooled and self.device.type == "cpu"
        self.forward_only = QuickPooling if pools_on_cpu else nullcontext
        """Makes the context in which to run the module when no gradient is needed."""
        self.capacity = _CACHE_NUMBERS
        if self.device.type == "cuda":  # Numbers of 4 bytes that fill a sixteenth of its memory.
            self.capacity = torch.cuda.get_device_properties(self.device).total_memory // 64
        else:
            # glibc keeps freed memory only up to twice the largest block that was ever freed. So
            # free one now, or each generation's tensors would be paged in from the system anew.
            np.empty(self.capacity, np.float32)

    def _generator_states(self) -> Tensor:
        on_gpu = [torch.cuda.get_rng_state(self.device)] if self.device.type == "cuda" else []
        return torch.cat([torch.get_rng_state(), *on_gpu])

    def _suit(self, rows: np.ndarray, targets: np.ndarray) -> None:
        """Pose a regression as if its targets were standardised, by rescaling the last layer.

        First weights that are already near the targets, as trained ones are, stay as they are.
        """
        has_bias = any(name.endswith("bias") for name in self.last_layer)
        centre = targets.mean(axis=0) * has_bias
        self.spread = sqrt(np.square(targets - centre).mean()) or 1.0
        some = slice(None, None, ceil(len(rows) / _SMALLEST_BLOCK))
        inputs = self.inputs(torch.tensor(rows[some], device=self.device))

        @torch.no_grad()
        def outputs_of(module: nn.Module) -> np.ndarray:
            with _in_mode(module, training=[]), seeded(0, self.device):
                return module(inputs.clone()).reshape(len(inputs), -1).double().cpu().numpy()

        plain, module = outputs_of(self.result), _copy_on(self.device, self.result)
        self._rescale(module, centre)
        rescaled = outputs_of(module)
        if not np.allclose(rescaled, centre + self.spread * plain, 1e-3, 1e-2 * self.spread):
            # The outputs are not linear in the last layer, so only its steps can grow.
            self.spread = max(sqrt(np.square(targets).mean()), 1.0)
            return
        before, after = (np.square(x - targets[some]).mean() for x in (plain, rescaled))
        if before > max(after, _FAR_OFF * self.spread**2):
            self._centre = centre

    @torch.no_grad()
    def _rescale(self, module: nn.Module, centre: np.ndarray) -> None:
        """Make a linear last layer give `centre` + `spread` times what it gave."""
        for name, weights in _trainable(module).items():
            if name in self.last_layer:
                weights.mul_(self.spread)
                if name.endswith("bias") and weights.numel() == len(centre):
                    weights.add_(weights.new_tensor(centre).reshape(weights.shape))

    def _genome_of(self, module: nn.Module) -> np.ndarray:
        """The first genome that a module fresh from `build` gives."""
        if self._centre is not None:
            self._rescale(module := _copy_on(self.device, module), self._centre)
        weights = torch.cat([x.detach().flatten().float() for x in _trainable(module).values()])
        return (weights / self.scales).cpu().numpy()

    def initial_genomes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """The repeat's own module, and then others that `build` makes from other seeds."""
        genomes = np.tile(self.start, (count, 1))
        for genome in genomes[1:]:
            module, _ = _fresh_module(self.build, int(rng.integers(2**32)), self.sample)
            # Weights that `build` always sets alike would give a population nothing to recombine.
            noise = rng.standard_normal(self.n_genes, np.float32)
            genome[:] = self._genome_of(module) + _FIRST_SPREAD * noise
        return genomes

    def blocks(self, rows: Tensor) -> tuple[Tensor, ...]:
        """`rows` in nearly equal parts, each small enough for one call of the module."""
        size = max(self.capacity // self.example_numbers, _SMALLEST_BLOCK)
        return rows.tensor_split(ceil(len(rows) / size))

    def genomes_in_a_call(self, n_rows: int) -> int:
        return max(self.capacity // (n_rows * self.example_numbers + self.n_genes), 1)

    def inputs(self, rows: Tensor) -> Tensor:
        """A copy of these examples, which the module may overwrite."""
        return self.examples.index_select(0, rows).to(self.input_type)

    def weights_of(self, genomes: np.ndarray) -> dict[str, Tensor]:
        """By name, the parameters (count, ...) that `genomes` (count, genes) stand for."""
        genes = torch.from_numpy(np.require(genomes, np.float32, ["C", "W"])).to(self.device)
        parts = (genes * self.scales).split(self.sizes, dim=1)
        weights = {
            name: part.reshape(len(genes), *x.shape).to(x.dtype)
            for (name, x), part in zip(self.parameters.items(), parts, strict=True)
        }
        for name, (index, row) in self.padding_rows.items():
            weights[name][:, index] = row
        return weights

    @torch.no_grad()
    def load_trainee(self, genome: np.ndarray) -> None:
        for name, weights in self.weights_of(genome[None]).items():
            self.parameters[name].copy_(weights[0])
        # What one genome's run leaves in a layer of the user's own must not reach the next genome.
        self._reset(self.trainee, self.own_statistics)

    def _reset(self, module: nn.Module, buffers: list[str]) -> None:
        for name in buffers:
            layer, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(layer), attribute, self.first_buffers[name].clone())

    @torch.no_grad()
    def load_result(self, genome: np.ndarray, training_rows: Tensor) -> None:
        """Give `result` these weights, and the running statistics that belong to them."""
        module = self.result
        for name, weights in self.weights_of(genome[None]).items():
            module.get_parameter(name).copy_(weights[0])
        if not self.statistics:
            return
        self._reset(module, self.statistics)
        # Dropout stays off, so that the statistics are those of the inputs that predictions see.
        layers = [module.get_submodule(name.rpartition(".")[0]) for name in self.statistics]
        with _in_mode(module, layers), seeded(self.seed, self.device):
            for count, block in enumerate(self.blocks(training_rows), 1):
                for layer in layers:
                    if isinstance(layer, _NormBase):
                        layer.momentum = 1 / count  # This gives the mean over all blocks.
                module(self.inputs(block))

    @torch.no_grad()
    def result_outputs(self, rows: Tensor) -> Tensor:
        """The outputs of `result` in evaluation mode."""
        outputs = self.examples.new_empty((len(rows), *self.output_shape), dtype=self.output_type)
        with _in_mode(self.result, training=[]), seeded(self.seed, self.device):
            for block, part in zip(self.blocks(rows), self.blocks(outputs), strict=True):
                part.copy_(self.result(self.inputs(block)).reshape(part.shape))
        return outputs

    def result_state(self) -> dict[str, np.ndarray]:
        """A copy of the state_dict of `result`. numpy has no bfloat16, so that becomes float32."""
        return {
            name: (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy().copy()
            for name, x in self.result.state_dict().items()
        }
