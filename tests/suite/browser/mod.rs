//! The tracker, the busuanzi script and the dashboard, in headless Chromium.
