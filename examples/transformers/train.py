"""A LoRA fine-tune of a causal language model, which learns to add. The callback restores, reports, saves and stops."""

import random

import cultivar
import cultivar.transformers
import peft
import torch
import transformers


def sums(tokenizer: transformers.PreTrainedTokenizerBase, samples: int, seed: int) -> list[dict[str, list[int]]]:
    draw = random.Random(seed).randrange
    pairs = [(draw(100), draw(100)) for _ in range(samples)]
    return [{"input_ids": tokenizer(f"{a} + {b} = {a + b}")["input_ids"]} for a, b in pairs]


def train(trial: cultivar.Trial) -> None:
    params = trial.params
    transformers.set_seed(trial.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(params["model"])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    base = transformers.AutoModelForCausalLM.from_pretrained(params["model"])
    lora = peft.LoraConfig(task_type="CAUSAL_LM", r=params["rank"], lora_alpha=2 * params["rank"])
    trainer = transformers.Trainer(
        model=peft.get_peft_model(base, lora),
        args=transformers.TrainingArguments(
            output_dir=str(trial.output_dir),
            learning_rate=params["lr"],
            max_steps=params["steps"],
            eval_strategy="steps",
            eval_steps=params["eval_steps"],
            seed=trial.seed,
            use_cpu=not torch.cuda.is_available(),
            disable_tqdm=True,
            report_to="none",
        ),
        train_dataset=sums(tokenizer, 4096, 0),
        eval_dataset=sums(tokenizer, 64, 1),
        data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
    )
    trainer.add_callback(cultivar.transformers.Callback(trainer))
    trainer.train()


if __name__ == "__main__":
    defaults = {"model": "HuggingFaceTB/SmolLM2-135M", "lr": 1e-3, "rank": 8, "steps": 450, "eval_steps": 50}
    cultivar.run(train, defaults=defaults)
