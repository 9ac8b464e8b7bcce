//! The `#[test]` attribute of the end-to-end tests. `tests/harness/mod.rs` describes its options.

use proc_macro::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};

/// Leaves the function as it is, and adds `crate::harness::register! { NAME, OPTIONS }` after it.
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    let mut arguments = TokenStream::from(function_name(function.clone()));
    arguments.extend([TokenTree::from(Punct::new(',', Spacing::Alone))]);
    arguments.extend(options);

    let mut output = function;
    output.extend("crate::harness::register!".parse::<TokenStream>().unwrap());
    output.extend([TokenTree::from(Group::new(Delimiter::Brace, arguments))]);
    output
}

fn function_name(function: TokenStream) -> TokenTree {
    let mut from_keyword = function.into_iter().skip_while(|token| token.to_string() != "fn");
    from_keyword.nth(1).expect("#[test] belongs on a function")
}
