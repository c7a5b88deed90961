"""The Transformers callback, on a LoRA fine-tune."""

import runpy

from frameworks import EXAMPLES, INITIAL, FrameworkTest, reports

# isort: split
import cultivar.transformers
import peft
import tiny_llama
import transformers

SAMPLES = [{"input_ids": [n, n + 1, n + 2], "labels": [n, n + 1, n + 2]} for n in range(8)]
transformers.logging.disable_progress_bar()


class Transformers(FrameworkTest):
    def setUp(self):
        super().setUp()
        self.base = str(self.new_folder())
        tiny_llama.write(self.base)

    def model(self, lora):
        base = transformers.AutoModelForCausalLM.from_pretrained(self.base)
        return peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.1)) if lora else base

    def steps(self, arguments, *args, interrupt_at=None, evaluated=SAMPLES, lora=True, lazily=False, **variables):
        """Three epochs of four steps."""
        usual = {"learning_rate": 0.01, "per_device_train_batch_size": 2, "eval_strategy": "epoch", "warmup_steps": 2}
        with self.trial(*args, **variables) as self.last, self.optimizer_steps(interrupt_at) as steps:
            transformers.set_seed(0)
            model = {"model_init": lambda: self.model(lora)} if lazily else {"model": self.model(lora)}
            arguments = transformers.TrainingArguments(".", use_cpu=True, disable_tqdm=True, **usual | arguments)
            trainer = transformers.Trainer(**model, args=arguments, train_dataset=SAMPLES, eval_dataset=evaluated)
            trainer.add_callback(cultivar.transformers.Callback(trainer))
            trainer.train()
            trainer.evaluate()
        return steps

    def losses(self):
        return [report["metrics"]["eval_loss"] for report in reports(self.last)]

    def test_each_evaluation_in_training_is_one_report_and_nothing_unwanted_is_written(self):
        self.steps({"eval_on_start": True, "save_steps": 1}, evaluated={"a": SAMPLES, "b": SAMPLES[:2]})
        sent = reports(self.last)
        progress = [(report["metrics"]["epoch"], report["last"]) for report in sent]
        self.assertEqual(progress, [(1, False), (2, False), (3, True)])
        self.assertTrue(all({"eval_a_loss", "eval_b_loss"} < set(report["metrics"]) for report in sent))
        self.assertEqual(list(self.output.iterdir()), [])

    def test_a_clone_steps_as_a_trial_that_always_had_its_values(self):
        replies, saved = self.leaves_after(1)
        self.assertEqual(len(self.steps({}, replies)), 4)
        clone = {"learning_rate": 0.002, "weight_decay": 0.1, "adam_beta1": 0.8, "warmup_steps": 6}
        self.assertEqual(self.steps(clone, restore=saved), self.steps(clone)[4:])

    def test_a_resume_has_the_same_losses_from_wherever_it_left(self):
        by_steps = {"eval_strategy": "steps", "eval_steps": 5}
        for arguments, interrupt_at in [({}, None), ({}, 6), ({}, 8), (by_steps, None), (by_steps, 7)]:
            with self.subTest(arguments=arguments, interrupt_at=interrupt_at):
                whole, losses = self.steps(arguments), self.losses()
                replies, saved = self.leaves_after(2)
                first, before = self.steps(arguments, replies, interrupt_at=interrupt_at), self.losses()
                self.assertEqual(len(first), interrupt_at or len(first))
                self.assertEqual(first + self.steps(arguments, restore=saved), whole)
                self.assertEqual(len(before + self.losses()), len(losses))
                for resumed, unbroken in zip(before + self.losses(), losses):
                    self.assertAlmostEqual(resumed, unbroken, places=5)

    def test_an_initial_checkpoint_gives_its_weights_and_every_step_is_still_to_come(self):
        for model in [{"lora": True}, {"lora": False}, {"lora": False, "lazily": True}]:
            with self.subTest(**model):
                replies, saved = self.leaves_after(2)
                self.steps({}, replies, **model)
                reached = self.losses()[-1]
                self.steps({"learning_rate": 0}, restore=saved, **model, **INITIAL)
                self.assertEqual([round(loss - reached, 5) for loss in self.losses()], [0] * 3)

                other = {"per_device_train_batch_size": 4}
                whole = self.steps(other, **model)
                self.assertEqual(self.steps(other, restore=saved, **model, **INITIAL), whole)
                losses = self.losses()
                self.assertLess(losses[-1], reached)
                replies, own = self.leaves_after(1)
                first = self.steps(other, replies, restore=saved, interrupt_at=1, **model, **INITIAL)
                self.assertEqual(first + self.steps(other, restore=own, **model), whole)
                self.assertAlmostEqual(self.losses()[-1], losses[-1], places=5)

    def test_an_initial_checkpoint_need_not_be_a_trainers_but_must_fit(self):
        self.assertEqual(len(self.steps({}, restore=self.base, lora=False, **INITIAL)), 12)
        with self.assertRaisesRegex(cultivar.Error, "lacks 4 of the model's 4 weights.*same adapter"):
            self.steps({}, restore=self.base, lora=True, **INITIAL)

    def test_what_cannot_be_done_right_names_the_way_out(self):
        replies, saved = self.leaves_after(1)
        self.steps({}, replies)
        for arguments, message in [
            ({"eval_strategy": "no"}, "set eval_strategy"),
            ({"save_only_model": True}, "save_only_model"),
            ({"load_best_model_at_end": True, "save_strategy": "epoch"}, "load_best_model_at_end"),
            ({"per_device_train_batch_size": 4}, "set max_steps"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(cultivar.Error, message):
                self.steps(arguments, restore=saved)

    def test_the_example_saves_an_adapter_that_peft_loads(self):
        replies, saved = self.leaves_after(2)
        with self.trial(replies, params={"model": self.base, "steps": 20, "eval_steps": 5, "lr": 0.01}) as self.last:
            runpy.run_path(EXAMPLES / "transformers/train.py", run_name="__main__")
        first, second = self.losses()
        self.assertLess(second, first)
        model = peft.AutoPeftModelForCausalLM.from_pretrained(saved)
        self.assertTrue(all(weight.any() for name, weight in model.named_parameters() if "lora_B" in name))
