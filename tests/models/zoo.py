"""Real models as TorchScript. Each builder gives a module and the arguments of some calls."""

import torch
from torchvision import models
from torchvision.models import detection

SENTENCES = [
    ["Black ice."],
    ["A thin coat of ice covers the rock.", "It froze."],
    ["Rain that falls through cold air freezes where it lands, and glazes every road. " * 4],
]


def settle(model, images):
    """Give random weights the activations of a trained model: neither vanishing nor exploding."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        model(images)
    return model.eval()


def picture(*shape):
    """Smooth noise, so that regions differ more than neighbouring pixels do."""
    coarse = torch.rand(1, 3, 8, 8)
    return torch.nn.functional.interpolate(coarse, shape, mode="bilinear")[0]


def detector(build, **options):
    model = build(weights=None, weights_backbone=None, **options).eval()
    settle(model, [picture(128, 160) for _ in range(4)])
    calls = [([picture(128, 160)],), ([picture(150, 120), picture(100, 100)],)]
    return torch.jit.script(model), calls


def two_stage_detector(build):
    sizes = {"min_size": 128, "max_size": 192, "rpn_post_nms_top_n_test": 50}
    return detector(build, box_score_thresh=0.0, box_detections_per_img=5, **sizes)


def classifier(model):
    settle(model.eval(), torch.stack([picture(224, 224) for _ in range(4)]))
    return torch.jit.script(model), [(picture(224, 224)[None],)]


def vit_b_16():
    model = models.vit_b_16()
    model.heads.head.reset_parameters()  # it starts as zeros, which would hide every error
    return classifier(model)


class SentenceEncoder(torch.nn.Module):
    def __init__(self, transformer):
        super().__init__()
        self.transformer = transformer

    def forward(self, tokens, mask):
        states = self.transformer(input_ids=tokens, attention_mask=mask).last_hidden_state
        weights = mask.unsqueeze(-1).to(states.dtype)
        mean = (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)
        return states, torch.nn.functional.normalize(mean)


def minilm():
    from transformers import AutoModel, AutoTokenizer  # slow to import

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenize = AutoTokenizer.from_pretrained(name)
    batches = [tokenize(texts, padding=True, return_tensors="pt") for texts in SENTENCES]
    calls = [(batch["input_ids"], batch["attention_mask"]) for batch in batches]
    encoder = SentenceEncoder(AutoModel.from_pretrained(name)).eval()
    return torch.jit.trace(encoder, calls[1], check_trace=False), calls


DETECTORS = {
    "maskrcnn_resnet50_fpn": lambda: two_stage_detector(detection.maskrcnn_resnet50_fpn),
    "keypointrcnn_resnet50_fpn": lambda: two_stage_detector(detection.keypointrcnn_resnet50_fpn),
    "ssdlite320_mobilenet_v3_large": lambda: detector(
        detection.ssdlite320_mobilenet_v3_large, score_thresh=0.0, detections_per_img=5
    ),
}
BUILDERS = {
    **DETECTORS,
    "vit_b_16": vit_b_16,
    "efficientnet_b0": lambda: classifier(models.efficientnet_b0()),
    "all-MiniLM-L6-v2": minilm,
}
