//! The two themes.

use cultivar_e2e::Browser;
use serde_json::json;

use crate::{open, page, samples};

/// Texts need 4.5 to 1, and marks and the edges of controls 3 to 1.
#[track_caller]
pub fn assert_contrast(browser: &mut Browser) {
    assert_eq!(browser.run("contrasts().filter(({ found, least }) => !(found >= least))"), json!([]));
    assert!(browser.run("contrasts().length").as_u64().unwrap() > 5);
}

#[test]
fn both_themes_have_the_contrast_of_wcag_aa() {
    let mut browser = open("costly", &samples::costly());
    assert_eq!(browser.run("contrast('#767676', '#fff').toFixed(2)"), "4.54", "as WCAG's own example has it");
    for (scheme, paper) in [("dark", "rgb(15, 19, 25)"), ("light", "rgb(245, 246, 248)")] {
        browser.prefer(scheme);
        browser.wait_until("backdrop(document.body)", &json!(paper));
        assert_contrast(&mut browser);
        for report in [samples::population(), samples::one_shot(40), samples::search(), samples::costly()] {
            browser.open(&page("contrast", &report));
            browser.run("[...document.querySelectorAll('#trials input')].slice(0, 7).forEach((it) => it.click())");
            browser.hover("placeIn(chart('scatter'), marks(chart('scatter')).at(-1).value)");
            assert_eq!(browser.texts("#tooltip").len(), 1);
            assert_contrast(&mut browser);
        }
        browser.filter("nothing");
        assert_contrast(&mut browser);
        browser.back();
    }
}
