//! Real stores and a real server for each test.
