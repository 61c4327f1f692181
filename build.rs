fn main() {
    // Migrations are embedded in the binary, and cargo would not notice a new one.
    println!("cargo:rerun-if-changed=migrations");
}
