"""--fail-if."""

import pytest

from streameval.errors import ConditionHolds, UsageError

# Model a is perfect. Model b has an AUC of 0.75, and its segment shop=x one of 0.
EVENTS = "model,shop,score,label\na,x,0.9,1\na,x,0.2,0\nb,x,0.6,1\nb,x,0.7,0\nb,y,0.8,1\nb,y,0.1,0\n"


@pytest.mark.parametrize(
    ("condition", "options", "said"),
    [
        ("roc_auc<0.75", "--segment shop", None),
        ("roc_auc <= 0.75", "", "it is 0.75 for model=b$"),
        ("recall<1", "--threshold 0.5 --threshold 0.7", "it is 0.5 at threshold 0.7 for model=b$"),
        ("fp!=0", "--show gains", "it is 1 at threshold 0.5 for model=b$"),
        ("best_f1<0.9", "--show gains", "it is 0.8 for model=b$"),
        ("roc_auc_difference<-0.3", "--champion model=a", None),
        ("roc_auc_difference<0", "--champion model=a", "it is -0.25 for model=b$"),
        ("roc_auc_difference<0", "--champion model=a --where model=a", "no model has this metric"),
        ("roc_auc<0", "--where label=1", "it is undefined for model=a\n.*undefined for model=b"),
        ("roc_auc<0", "--where shop=z", "no model has this metric"),
    ],
)
def test_a_condition_is_put_to_each_model(evaluate, condition, options, said):
    if said is None:
        assert evaluate(EVENTS, "--fail-if", condition, *options.split())
        return
    with pytest.raises(ConditionHolds, match=said):
        evaluate(EVENTS, "--fail-if", condition, *options.split())


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("roc_acu<0.8", "did you mean roc_auc"),
        ("AUC<0.8", "did you mean roc_auc"),
        ("roc_auc", "in quotes for the shell"),
        ("roc_auc<nan", "not a finite number"),
        ("roc_auc<0.8 or ks<0.2", "not a number"),
        ("roc_auc_difference_high<0", "needs --champion"),
        ("roc_auc_change<0", "needs --compare"),
    ],
)
def test_a_wrong_condition_is_refused_before_any_input_is_read(evaluate, condition, said):
    with pytest.raises(UsageError, match=said):
        evaluate("not a table", "--fail-if", condition)


def test_with_classes_a_condition_finds_the_summary_or_each_class(evaluate):
    events = "label,p_a,p_b,p_c\na,0.8,0.1,0.1\nb,0.1,0.3,0.6\nc,0.1,0.4,0.5\n"  # The AUCs are 1, 0.5 and 0.5.
    options = ("--classes", "a,b,c", "--score", "p_{class}", "--show", "gains", "--fail-if")
    assert evaluate(events, *options, "macro_roc_auc<0.6")
    with pytest.raises(ConditionHolds, match=r"it is 0.666+7$"):
        evaluate(events, *options, "macro_roc_auc<0.7")
    with pytest.raises(ConditionHolds, match=r":\n.*target=b\n.*target=c$"):
        evaluate(events, *options, "roc_auc<0.6")
