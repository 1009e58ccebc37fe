"""`train`: from data to one self-contained ONNX generator."""

from eesgen.generator.model import load_generator
from eesgen.options import command
from eesgen.training.request import TrainedGenerator, TrainRequest, require_extra


@command(TrainRequest)
def train(request: TrainRequest) -> TrainedGenerator:
    """Train a generator; by default one for HP and LP cells of 9×9.

    `settings` overrides fields of the recipe by name. With `output`, that folder gets
    generator.onnx, run.json and training.png, and the run can be resumed after a kill. The codes
    of your own designs go in generator.private-codes, and not in the generator.
    """
    require_extra("train", "Training")
    from eesgen.experiments.catalogue import training_set
    from eesgen.training.run import train_generator

    request.check_output(folder=True)
    earlier = None if request.init is None else load_generator(request.init)
    if earlier and not request.data and request.size is None:
        request = request.replace(size=earlier.metadata.size)
    if earlier and request.symmetry is None and earlier.metadata.symmetry != "square":
        request = request.replace(symmetry=earlier.metadata.symmetry)
    if earlier and request.classes == "response" and request.named_arch is None:
        request = request.replace(arch=earlier.metadata.recipe.get("arch"))
    return train_generator(request, training_set(request), earlier)
