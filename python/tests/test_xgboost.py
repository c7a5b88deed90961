"""The XGBoost callback, judged by the trees that it leaves."""

import runpy

from frameworks import EXAMPLES, INITIAL, FrameworkTest, reports

# isort: split
import cultivar.xgboost
import numpy
import xgboost

INPUTS = numpy.random.default_rng(0).normal(size=(200, 4))
PARAMS = {"objective": "binary:logistic", "eta": 0.3, "max_depth": 2, "nthread": 1}


def data():
    return xgboost.DMatrix(INPUTS, INPUTS[:, 0] + INPUTS[:, 1] > 0.5)


class XGBoost(FrameworkTest):
    def train(self, params, *args, others=(), schedule=None, restore=None, variables=None, **options):
        with self.trial(*args, restore=restore, **variables or {}) as self.last:
            callbacks = [*others, cultivar.xgboost.Callback(10, every=4, schedule=schedule)]
            options = {"evals": [(data(), "valid")]} | options
            return xgboost.train(PARAMS | params, data(), 10, callbacks=callbacks, **options)

    def rounds(self):
        return [(report["metrics"]["rounds"], report["last"]) for report in reports(self.last)]

    def test_a_resume_grows_the_same_trees_and_no_more(self):
        def schedule(done):
            return 0.5 * 0.9**done

        whole = self.train({}, schedule=schedule)
        self.assertEqual(self.rounds(), [(4, False), (8, False), (10, True)])
        self.assertNotEqual(whole.get_dump(), self.train({}).get_dump())
        replies, saved = self.leaves_after(1)
        self.assertEqual(self.train({}, replies, schedule=schedule).num_boosted_rounds(), 4)
        resumed = self.train({}, restore=saved, schedule=schedule)
        self.assertEqual(self.rounds(), [(8, False), (10, True)])
        self.assertEqual(resumed.get_dump(), whole.get_dump())
        numpy.testing.assert_array_equal(resumed.predict(data()), whole.predict(data()))

    def test_a_clone_grows_trees_with_its_own_values(self):
        replies, saved = self.leaves_after(1)
        self.train({}, replies)
        mutated = {"eta": 0.05, "max_depth": 4, "scale_pos_weight": 3}
        expected = xgboost.train(PARAMS | mutated, data(), 6, xgb_model=saved / "model.ubj")
        self.assertEqual(self.train(mutated, restore=saved).get_dump(), expected.get_dump())
        with self.assertRaisesRegex(cultivar.Error, "mutable: false"):
            self.train({"objective": "reg:squarederror"}, restore=saved)

    def test_an_initial_checkpoint_gets_all_the_rounds_on_top_of_its_trees(self):
        start = self.new_folder()
        earlier = xgboost.train(PARAMS, data(), 13)
        earlier.set_attr(best_iteration="2")
        earlier.save_model(start / "model.ubj")
        rates = [0.5 * 0.9**done for done in range(10)]
        for rate in rates:
            earlier = xgboost.train(PARAMS | {"eta": rate}, data(), 1, xgb_model=earlier)
        expected = earlier.get_dump()
        initial = {"variables": INITIAL, "schedule": rates.__getitem__}
        model = self.train({}, restore=start, **initial)
        self.assertEqual((model.get_dump(), model.attr("best_iteration")), (expected, None))
        self.assertEqual(self.rounds(), [(4, False), (8, False), (10, True)])

        replies, own = self.leaves_after(1)
        self.train({}, replies, restore=start, **initial)
        self.assertEqual(self.train({}, restore=own, schedule=rates.__getitem__).get_dump(), expected)
        self.assertEqual(self.rounds(), [(8, False), (10, True)])
        self.assertEqual(self.train({}, restore=own, **initial).num_boosted_rounds(), 13 + 4 + 10)

    def test_early_stopping_after_an_initial_checkpoint_reports_the_model_that_it_leaves(self):
        start = self.new_folder()
        xgboost.train(PARAMS, data(), 13).save_model(start / "model.ubj")
        scores, stopping = {}, xgboost.callback.EarlyStopping(rounds=2, maximize=True, save_best=True)
        replies, saved = self.leaves_after(1)
        model = self.train({}, replies, restore=start, variables=INITIAL, others=[stopping], evals_result=scores)
        self.assertEqual((model.num_boosted_rounds(), self.rounds()), (14, [(1, True)]))
        self.assertEqual(reports(self.last)[0]["metrics"]["valid/logloss"], scores["valid"]["logloss"][0])
        self.assertEqual(self.train({}, restore=saved).num_boosted_rounds(), 23)

    def test_an_interrupt_saves_between_two_reports(self):
        def interrupting(done):
            if done == 5:
                self.interrupt()
            return 0.3

        replies, saved = self.leaves_after(2)
        self.assertEqual(self.train({}, replies, schedule=interrupting).num_boosted_rounds(), 6)
        self.assertEqual(self.last.requests[1], {"saveAndLeave": {"offer": "lazy"}})
        self.train({}, restore=saved)
        self.assertEqual(self.rounds(), [(8, False), (10, True)])

    def test_a_model_that_early_stopping_cut_back_is_reported_with_its_own_score(self):
        scores, stopping = {}, xgboost.callback.EarlyStopping(rounds=2, maximize=True, save_best=True)
        self.train({}, others=[stopping], evals_result=scores)
        self.assertEqual(self.rounds(), [(1, True)])
        self.assertEqual(reports(self.last)[0]["metrics"]["valid/logloss"], scores["valid"]["logloss"][0])

    def test_so_is_one_that_was_cut_back_to_before_a_report(self):
        scores, stopping = {}, xgboost.callback.EarlyStopping(rounds=5, maximize=True, save_best=True)
        self.train({}, others=[stopping], evals_result=scores)
        self.assertEqual(self.rounds(), [(4, False), (1, True)])
        self.assertEqual(reports(self.last)[1]["metrics"]["valid/logloss"], scores["valid"]["logloss"][0])

    def test_early_stopping_after_a_resume_knows_its_best_round_wherever_it_is_listed(self):
        # Some of these labels are wrong, so the loss falls and then rises.
        noisy = xgboost.DMatrix(INPUTS, (INPUTS[:, 0] + INPUTS[:, 1] > 0.5) ^ (numpy.arange(200) % 12 == 0))
        params, evals, scores = {"eta": 0.5}, [(noisy, "valid")], {}
        self.train(params, evals=evals, evals_result=scores)
        best = int(numpy.argmin(scores["valid"]["logloss"]))
        self.assertIn(best, range(4, 9))
        replies, saved = self.leaves_after(1)
        self.train(params, replies, evals=evals)
        before = {"others": [xgboost.callback.EarlyStopping(rounds=9, save_best=True)]}
        for options, rounds in [(before, best + 1), ({"early_stopping_rounds": 9}, 10)]:
            model = self.train(params, restore=saved, evals=evals, **options)
            self.assertEqual((model.best_iteration, model.num_boosted_rounds()), (best, rounds))
            self.assertEqual(self.rounds()[-1][0], rounds)

    def test_a_checkpoint_has_no_best_iteration_that_would_hide_trees_that_were_scored(self):
        replies, saved = self.leaves_after(2)
        model = self.train({}, replies, early_stopping_rounds=9, maximize=True)
        self.assertEqual(model.best_iteration, 0)
        stored = xgboost.Booster(model_file=saved / "model.ubj")
        self.assertEqual((stored.num_boosted_rounds(), stored.attributes()), (8, {}))

    def test_what_cannot_be_done_right_names_the_way_out(self):
        with self.assertRaisesRegex(cultivar.Error, "pass evals"):
            self.train({}, evals=[])
        with self.assertRaisesRegex(cultivar.Error, "schedule="):
            self.train({}, others=[xgboost.callback.LearningRateScheduler(lambda done: 0.1)])

    def test_the_example_learns(self):
        with self.trial(params={"rounds": 20}) as agent:
            runpy.run_path(EXAMPLES / "xgboost/train.py", run_name="__main__")
        first, second = (report["metrics"]["valid/logloss"] for report in reports(agent))
        self.assertLess(second, first)
