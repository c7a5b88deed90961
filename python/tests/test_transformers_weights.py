"""Under the Transformers callback, a restore brings back every weight or fails."""

from frameworks import INITIAL, FrameworkTest

# isort: split
import cultivar.transformers
import peft
import torch
import transformers as hf

SIZE = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
IMAGES = [{"pixel_values": torch.full((3, 8, 8), n / 4).tril(), "labels": n % 2} for n in range(4)]
TEXTS = [{"input_ids": [n, n + 1, n + 2], "labels": n % 2} for n in range(4)]
hf.logging.disable_progress_bar()


def vit(kind=hf.ViTForImageClassification):
    return kind(hf.ViTConfig(**SIZE, num_hidden_layers=1, image_size=8, patch_size=4))


def bert(kind=hf.BertForSequenceClassification, layers=1, **more):
    return kind(hf.BertConfig(**SIZE, num_hidden_layers=layers, vocab_size=16, **more))


def resnet():
    return hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]))


class WideForImageClassification(hf.ViTForImageClassification):
    def __init__(self, config, width=2):
        super().__init__(config)
        self.classifier = torch.nn.Sequential(torch.nn.Linear(8, width), torch.nn.Linear(width, 2))
        self.post_init()


class GivenForImageClassification(WideForImageClassification):
    def __init__(self, config, width):
        super().__init__(config, width)


def adapted(model, target, **more):
    return peft.get_peft_model(model, peft.LoraConfig(target_modules=[target], **more))


def weights(model):
    return {name: value.clone() for name, value in model.state_dict().items()}


class Weights(FrameworkTest):
    def train(self, make, *args, rate=0.01, seed=0, **variables):
        """Two epochs. Gives the model."""
        with self.trial(*args, **variables):
            hf.set_seed(seed)
            model = make()
            data = TEXTS if model.config.model_type == "bert" else IMAGES
            options = {
                "num_train_epochs": 2,
                "learning_rate": rate,
                "eval_strategy": "epoch",
                "label_names": ["labels"],
            }
            arguments = hf.TrainingArguments(".", use_cpu=True, disable_tqdm=True, **options)
            trainer = hf.Trainer(model, arguments, train_dataset=data, eval_dataset=data)
            trainer.add_callback(cultivar.transformers.Callback(trainer))
            trainer.train()
        return model

    def checkpoint(self, make):
        replies, saved = self.leaves_after(1)
        return self.train(make, replies), saved

    def start_from(self, source, make):
        folder = self.new_folder()
        source.save_pretrained(folder)
        return self.train(make, rate=0, seed=1, restore=folder, **INITIAL)

    def test_a_resume_ends_with_the_same_weights_whatever_names_they_are_saved_under(self):
        for name, make in {
            "renamed": vit,
            "renamed, with an argument": lambda: vit(lambda config: GivenForImageClassification(config, 3)),
            "renamed, with another value than an argument's default": lambda: vit(
                lambda config: WideForImageClassification(config, 3)
            ),
            "plain": bert,
            "adapter and biases": lambda: adapted(vit(), "q_proj", bias="all"),
            "adapter and statistics": lambda: adapted(resnet(), "convolution", modules_to_save=["normalization"]),
            "adapter and head": lambda: adapted(bert(), "query", task_type="SEQ_CLS"),
            "adapter of a renamed model": lambda: adapted(vit(), "q_proj", modules_to_save=["classifier"]),
        }.items():
            with self.subTest(name):
                resumed = self.train(make, restore=self.checkpoint(make)[1])
                torch.testing.assert_close(weights(resumed), weights(self.train(make)))

    def test_an_initial_checkpoint_is_loaded_whole_whatever_names_it_is_saved_under(self):
        source = vit()
        torch.testing.assert_close(weights(self.start_from(source, vit)), weights(source))

    def test_an_initial_checkpoint_may_lack_the_head_alone(self):
        for source, make in [(bert(hf.BertModel), bert), (bert(hf.BertForMaskedLM), bert), (vit(hf.ViTModel), vit)]:
            with self.subTest(type(source).__name__):
                found, given = weights(self.start_from(source, make).base_model), weights(source.base_model)
                shared = [name for name in found if name in given or not name.startswith("pooler.")]
                torch.testing.assert_close([found[name] for name in shared], [given[name] for name in shared])

    def test_an_initial_checkpoint_of_another_model_is_refused_though_some_names_match(self):
        def lora(target):
            return adapted(bert(), target, task_type="SEQ_CLS")

        for source, make, message in [
            (vit(), bert, "lacks 21 of the model's 25 weights, such as bert.embeddings"),
            (bert(), lambda: bert(layers=2), r"lacks 16 .* bert.encoder.layer.1.*from_pretrained"),
            (lora("query"), lambda: lora("value"), "lacks 2 .*value.lora_A.*same adapter"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(cultivar.Error, message):
                self.start_from(source, make)
        with self.assertRaisesRegex(RuntimeError, "size mismatch for classifier.weight"):
            self.start_from(bert(num_labels=3), bert)

    def test_an_adapter_that_leaves_out_what_was_trained_is_refused_at_its_first_save(self):
        def unfrozen():
            model = adapted(bert(), "query")
            model.classifier.requires_grad_(True)
            return model

        with self.assertRaisesRegex(cultivar.Error, "classifier.weight.*modules_to_save"):
            self.checkpoint(unfrozen)
        with self.assertRaisesRegex(cultivar.Error, "normalization.running_mean.*modules_to_save"):
            self.checkpoint(lambda: adapted(resnet(), "convolution"))

    def test_a_clone_of_another_shape_is_refused(self):
        with self.assertRaisesRegex(cultivar.Error, "layer.1.*mutable: false"):
            self.train(lambda: bert(layers=2), restore=self.checkpoint(bert)[1])
